// The track list: selecting, renaming and removing tracks, and the label of the next new track.

import { createElement, getElement } from "./dom.js";
import { removeTrack, renameTrack } from "./edits.js";
import { getClickRevision, getDisplayedRevision } from "./revisions.js";
import {
  addStateListener,
  findTrack,
  getDisplayedRows,
  getTrackColor,
  isUncertainKeyframe,
  selectTrack,
  state,
  updateState,
} from "./state.js";

const list = getElement("track-list");
const items = new Map(); // by track id; elements are updated in place, so that the focus and typed text persist
let revealedItem; // the selected item when the list last scrolled to it

function formatRowState(row) {
  if (!row) return "no box";
  return row.state === "tracked" || isUncertainKeyframe(row) ? `${Math.round(100 * row.confidence)}%` : row.state;
}

class TrackItem {
  #id;
  #labelInput;
  #stateText = createElement("small");
  #typingRevision = null; // revision displayed at the first uncommitted keystroke
  #pendingRenameCount = 0;
  #renderedKey;

  constructor(id) {
    this.#id = id;
    this.#labelInput = createElement("input", {
      ariaLabel: `Label of track ${id}`,
      onfocus: () => selectTrack(id),
      oninput: () => {
        this.#typingRevision ??= getDisplayedRevision();
        updateState({ hasUncommittedLabel: true });
      },
      onkeydown: ({ key, isComposing }) => {
        if (key === "Escape" && !isComposing) this.#discardTyping();
      },
      onblur: () => this.#commitLabel(),
    });
    // Outside the tab order, so that Tab moves from one label to the next. Shift+Delete is its keyboard equivalent.
    const removeButton = createElement(
      "button",
      { title: "Remove track", ariaLabel: `Remove track ${id}`, tabIndex: -1 },
      "×",
    );
    removeButton.onclick = (event) => {
      event.stopPropagation();
      // The second click of a double click lands on the item that has moved into this position.
      if (event.detail <= 1) removeTrack(getClickRevision(event), id);
    };
    this.element = createElement("li", { trackId: id }, String(id), this.#labelInput, this.#stateText, removeButton);
    this.element.addEventListener("click", (event) => event.detail <= 1 && selectTrack(id));
    this.element.style.setProperty("--track-color", getTrackColor(id));
  }

  get hasFocus() {
    return document.activeElement === this.#labelInput;
  }

  render(row) {
    const label = findTrack(this.#id)?.label;
    const isEdited = this.#typingRevision !== null || this.#pendingRenameCount > 0;
    const isSelected = this.#id === state.selectedTrackId;
    const text = label === undefined ? "removed" : formatRowState(row);
    const key = `${isEdited} ${isSelected} ${text} ${label}`;
    if (key === this.#renderedKey) return; // in a long video, most tracks stay hidden
    this.#renderedKey = key;
    if (!isEdited && label !== undefined && this.#labelInput.value !== label) this.#labelInput.value = label;
    this.element.title = label ?? "";
    this.element.classList.toggle("selected", isSelected);
    this.#stateText.title = row?.state === "tracked" ? "Confidence" : "";
    this.#stateText.className = row?.state === "lost" ? "lost" : "muted";
    this.#stateText.textContent = text;
  }

  #discardTyping() {
    this.#typingRevision = null;
    updateState({ hasUncommittedLabel: false });
  }

  async #commitLabel() {
    const baseRevision = this.#typingRevision;
    if (baseRevision === null) return;
    this.#pendingRenameCount++;
    const rename = renameTrack(baseRevision, this.#id, this.#labelInput.value);
    this.#discardTyping();
    await rename;
    this.#pendingRenameCount--;
    updateState();
  }
}

function renderTrackList() {
  const trackIds = new Set(state.status.tracks.map(({ id }) => id));
  const rows = new Map(getDisplayedRows().map((row) => [row.id, row]));
  for (const id of trackIds) {
    if (items.has(id)) continue;
    items.set(id, new TrackItem(id));
    const nextElement = list.lastChild?.trackId > id ? [...list.children].find(({ trackId }) => trackId > id) : null;
    list.insertBefore(items.get(id).element, nextElement);
  }
  for (const [id, item] of items) {
    // A removed track's item stays while it has the focus, or the remaining keystrokes would run shortcuts.
    if (trackIds.has(id) || item.hasFocus) {
      item.render(rows.get(id));
    } else {
      items.delete(id);
      item.element.remove();
    }
  }
  const selectedItem = items.get(state.selectedTrackId);
  if (selectedItem !== revealedItem) selectedItem?.element.scrollIntoView({ block: "nearest" });
  revealedItem = selectedItem;
}

const newLabelInput = getElement("new-track-label");
let committedNewLabel = newLabelInput.value;
newLabelInput.oninput = () => selectTrack(null);
newLabelInput.onkeydown = ({ key, isComposing }) => {
  if (key === "Enter") selectTrack(null);
  if (key === "Escape" && !isComposing) newLabelInput.value = committedNewLabel;
};
newLabelInput.onchange = () => {
  newLabelInput.value = committedNewLabel = newLabelInput.value.trim() || newLabelInput.defaultValue;
};
list.addEventListener("focusout", () => setTimeout(renderTrackList));
new ResizeObserver(() => revealedItem?.element.scrollIntoView({ block: "nearest" })).observe(list);
addStateListener(renderTrackList);

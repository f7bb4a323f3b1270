// Renders the displayed frame's rows on the stage: boxes, outlines, labels, badges for boxless tracks, and the hint.

import { createElement, createSvgElement, getElement } from "./dom.js";
import { renderLabels } from "./labels.js";
import {
  addStateListener,
  findRow,
  formatTrackName,
  getDisplayedRows,
  getTrackColor,
  hasBox,
  hasProposal,
  isBoxDisplayed,
  isSelected,
  sortSelectedFirst,
  state,
  video,
} from "./state.js";

const MAX_BADGE_COUNT = 4;
const RESIZE_HANDLES = ["n", "s", "w", "e", "nw", "ne", "sw", "se"];
const PROPOSAL_HINTS = {
  return: (name) => `Is this ${name} again? K accepts the box. H rejects it, and hides the whole absence.`,
  distractor: (name) => `This seems to be another object than ${name}. Draw the right box, press H, or K to accept it.`,
  duplicate: (name) => `Another track has this object. Draw the box of ${name}, press H, or K to keep both.`,
};

let renderedInputs = [];

function createBoxElement(row) {
  const box = createElement("div", { className: `box ${row.state}`, trackId: row.id });
  box.classList.toggle("selected", isSelected(row));
  box.style.setProperty("--track-color", getTrackColor(row.id));
  Object.assign(box.style, {
    left: `${(100 * row.x) / video.width}%`,
    top: `${(100 * row.y) / video.height}%`,
    width: `${(100 * row.w) / video.width}%`,
    height: `${(100 * row.h) / video.height}%`,
  });
  if (row.isDragged || !isSelected(row)) return box;
  for (const edges of RESIZE_HANDLES) box.appendChild(createElement("i")).dataset.edges = edges;
  return box;
}

/** Boxes are created again only if a row or the selection has changed, and so not for panning or a new status. */
function renderBoxes(rows) {
  const inputs = [state.selectedTrackId, ...rows];
  if (inputs.length === renderedInputs.length && inputs.every((each, index) => each === renderedInputs[index])) return;
  renderedInputs = inputs;
  getElement("boxes").replaceChildren(...rows.map(createBoxElement));
}

const isOutlineDisplayed = (row) => row.outlines && (state.areOutlinesShown || row.state === "suggested");

function createOutlineElement(row) {
  const pathData = row.outlines.map((ring) => `M${ring}z`).join("");
  return createSvgElement("path", { d: pathData, color: getTrackColor(row.id) });
}

/** Of the hidden tracks only the selected one has a badge: in a long video, most tracks are hidden in most frames. */
function createBadges(rows) {
  const badgeRows = rows.filter((row) => row.state === "lost" || (row.state === "hidden" && isSelected(row)));
  const badges = sortSelectedFirst(badgeRows)
    .slice(0, MAX_BADGE_COUNT)
    .map((row) => createElement("li", { className: row.state }, `${formatTrackName(row.id)}: ${row.state}`));
  const omittedCount = badgeRows.length - badges.length;
  return omittedCount ? [...badges, createElement("li", { className: "lost" }, `${omittedCount} more lost`)] : badges;
}

function formatHint() {
  const id = state.selectedTrackId;
  const row = findRow(id);
  if (row?.state === "searching") return "Finding the object…";
  if (row?.state === "suggested") {
    const target = id === null ? "a new track" : formatTrackName(id);
    return `Press K to keep this box for ${target}, or adjust it. Escape discards it.`;
  }
  if (id === null) return "Drag a box around an object, or Ctrl+click it, to start a new track.";
  if (row && hasProposal(row)) return PROPOSAL_HINTS[row.proposal](formatTrackName(id));
  if (row?.state === "lost")
    return `The tracker lost ${formatTrackName(id)}. Draw its box, or press H if it is not visible.`;
  return `Adjust or redraw the box of ${formatTrackName(id)} to set a keyframe. N starts a new track.`;
}

getElement("outlines").setAttribute("viewBox", `0 0 ${video.width} ${video.height}`);
addStateListener(() => {
  const rows = getDisplayedRows();
  const boxRows = rows.filter((row) => (isSelected(row) ? isBoxDisplayed(row) : hasBox(row)));
  renderBoxes(boxRows);
  getElement("outlines").replaceChildren(...boxRows.filter(isOutlineDisplayed).map(createOutlineElement));
  getElement("badges").replaceChildren(...createBadges(rows));
  getElement("stage").classList.toggle("new-track-mode", state.selectedTrackId === null);
  getElement("hint").textContent = formatHint();
  renderLabels(boxRows.filter((row) => !row.isDragged));
});

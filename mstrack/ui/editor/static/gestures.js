// Pointer gestures on the stage: selecting, click-to-select, drawing, moving and resizing boxes.

import { captureDrag, getElement } from "./dom.js";
import { addTrack, setKeyframe } from "./edits.js";
import { seekToFrame } from "./player.js";
import { getDisplayedRevision } from "./revisions.js";
import {
  addUnsavedRow,
  assignTrackId,
  createProvisionalTrackId,
  getDisplayedRows,
  isSelected,
  removeUnsavedRow,
  resolveTrackId,
  selectTrack,
  state,
  updateState,
  video,
} from "./state.js";
import { discardSuggestion, suggestBox } from "./suggestion.js";
import { clamp } from "./utilities.js";
import { getImagePosition, startPan } from "./viewport.js";

const DRAG_THRESHOLD = 4; // CSS pixels; a shorter pointer movement is a click
const MIN_BOX_SIZE = 2; // image pixels

const stage = getElement("stage");

const createBoxFromCorners = (x0, y0, x1, y1) => ({
  x: Math.min(x0, x1),
  y: Math.min(y0, y1),
  w: Math.abs(x1 - x0),
  h: Math.abs(y1 - y0),
});
const clampToImage = ([x, y]) => [clamp(x, 0, video.width), clamp(y, 0, video.height)];

/** Returns the box with each of `edges` (letters of "nsew") moved by (dx, dy). */
function moveEdges({ x, y, w, h }, edges, dx, dy) {
  const getOffset = (edge, offset) => (edges.includes(edge) ? offset : 0);
  return createBoxFromCorners(
    x + getOffset("w", dx),
    y + getOffset("n", dy),
    x + w + getOffset("e", dx),
    y + h + getOffset("s", dy),
  );
}

/** Returns the rows whose box or handle is among `elements`, smallest first. */
function findBoxRows(elements) {
  const ids = new Set(elements.map((element) => element.closest(".box")?.trackId));
  return getDisplayedRows()
    .filter((row) => ids.has(row.id))
    .sort((row, other) => row.w * row.h - other.w * other.h);
}

/** With no track selected, a drag creates a track wherever it starts, and only a click selects the box under it. */
function startBoxGesture(downEvent) {
  const baseRevision = getDisplayedRevision();
  const { frame } = state;
  const isNewTrack = state.selectedTrackId === null;
  const isSuggesting = downEvent.ctrlKey || downEvent.metaKey;
  const hitElements = document.elementsFromPoint(downEvent.clientX, downEvent.clientY); // also those under a label
  const hitRows = downEvent.shiftKey || isSuggesting ? [] : findBoxRows(hitElements);
  const selectedIndex = hitRows.findIndex(isSelected);
  // A drag adjusts the selected box even if it is under another. A click selects the next, to reach each in turn.
  const adjustedRow = hitRows[selectedIndex] ?? (isNewTrack ? undefined : hitRows[0]);
  const clickedId = downEvent.target.closest(".label")?.trackId ?? hitRows[(selectedIndex + 1) % hitRows.length]?.id;
  const id = isNewTrack ? createProvisionalTrackId() : (adjustedRow?.id ?? state.selectedTrackId);
  const edges = hitElements.find(({ dataset }) => dataset.edges)?.dataset.edges ?? "nsew";
  const start = getImagePosition(downEvent);
  const draggedRow = { id, frame, state: "keyframe", isDragged: true };
  let hasMoved = false;

  function onMove(event) {
    const distance = Math.hypot(event.clientX - downEvent.clientX, event.clientY - downEvent.clientY);
    if (!hasMoved && distance < DRAG_THRESHOLD) return;
    const end = getImagePosition(event);
    const box = adjustedRow
      ? moveEdges(adjustedRow, edges, end[0] - start[0], end[1] - start[1])
      : createBoxFromCorners(...clampToImage(start), ...clampToImage(end));
    Object.assign(draggedRow, box);
    if (hasMoved) return updateState();
    hasMoved = true;
    if (isNewTrack) selectTrack(id);
    discardSuggestion();
    addUnsavedRow(draggedRow);
  }

  function onEnd(isCompleted) {
    removeUnsavedRow(draggedRow);
    const row = { ...draggedRow, isDragged: false };
    if (isCompleted && hasMoved && Math.min(row.w, row.h) >= MIN_BOX_SIZE) {
      if (isNewTrack) addTrack(baseRevision, row);
      else setKeyframe(baseRevision, row);
      return;
    }
    if (isNewTrack) assignTrackId(id, null);
    if (!isCompleted || hasMoved) return;
    if (isSuggesting) suggestBox(...start.map(Math.floor));
    else if (clickedId !== undefined) selectTrack(resolveTrackId(clickedId));
  }

  seekToFrame(frame); // stops playback and any seek in progress
  if (!isNewTrack) selectTrack(id);
  captureDrag(stage, downEvent, onMove, onEnd);
}

stage.addEventListener("pointerdown", (event) =>
  (event.button === 0 && !event.altKey ? startBoxGesture : startPan)(event),
);
stage.addEventListener("contextmenu", (event) => event.preventDefault());

// The command table. Buttons, keyboard shortcuts and the shortcut list are all bound from it.

import { requestConfirmation, showNotification } from "./dom.js";
import { waitForQueuedEdits } from "./edit-queue.js";
import {
  addTrack,
  enableMasks,
  fetchKeyframeFrames,
  rejectReturn,
  removeKeyframe,
  removeTrack,
  setKeyframe,
  splitTrack,
  startTrackAt,
} from "./edits.js";
import { downloadExport } from "./export.js";
import { replayHistory } from "./history.js";
import { requestJson } from "./http.js";
import { requestJoin } from "./join-dialog.js";
import { getSelectedKeyframeFrames } from "./keyframes.js";
import { getTargetFrame, seekToFrame, stepFrames, togglePlayback } from "./player.js";
import { refreshStatus } from "./polling.js";
import {
  createProvisionalTrackId,
  findRow,
  findTrack,
  hasProposal,
  isBoxDisplayed,
  isUncertainKeyframe,
  selectTrack,
  state,
  updateState,
  video,
  watchSelection,
} from "./state.js";
import { discardSuggestion } from "./suggestion.js";
import { fitViewport, zoomViewport } from "./viewport.js";

const visitedDoubtKeys = new Set();
const hasSelection = () => state.selectedTrackId !== null;
const hasTracks = () => state.status.tracks.length > 0;
const getSelectedRow = () => findRow(state.selectedTrackId);
const hasSelectedBox = () => Boolean(getSelectedRow()) && isBoxDisplayed(getSelectedRow());
const isSelectionFilled = () => Boolean(findTrack(state.selectedTrackId)?.isFilled) && state.pendingEditCount === 0;
const getSelectedBoxAsKeyframe = () => ({ ...getSelectedRow(), state: "keyframe", confidence: 1 });

// A pending edit may add a history entry that the status does not list yet.
const canReplay = (direction) => state.status.canReplay[direction] || state.pendingEditCount > 0;

const canStepBackward = () => getTargetFrame() > 0;
const canStepForward = () => getTargetFrame() < video.length - 1;

/** `direction` is "previous" or "next". */
const findAdjacentFrame = (frames, frame, direction) =>
  direction === "next" ? frames.find((other) => other > frame) : frames.findLast((other) => other < frame);

function canSeekToKeyframe(direction) {
  const frames = getSelectedKeyframeFrames();
  return frames ? findAdjacentFrame(frames, state.frame, direction) !== undefined : hasSelection();
}

const canRemoveKeyframe = () =>
  getSelectedKeyframeFrames()?.includes(state.frame) ?? ["keyframe", "hidden"].includes(getSelectedRow()?.state);

async function seekToKeyframe(direction) {
  const { selectedTrackId, frame } = state;
  await waitForQueuedEdits();
  const keyframe = findAdjacentFrame(await fetchKeyframeFrames(selectedTrackId), frame, direction);
  if (keyframe !== undefined) await seekToFrame(keyframe);
}

async function seekToDoubtfulFrame() {
  const isSelectionUnchanged = watchSelection();
  const doubts = await requestJson("doubtful");
  if (!isSelectionUnchanged()) return;
  if (!doubts.length)
    return showNotification(state.status.busy ? "Still filling: try again soon." : "No frame is doubtful.", "info");
  const formatKey = ({ id, frame }) => `${id} ${frame}`;
  const isUnvisited = (doubt) => !visitedDoubtKeys.has(formatKey(doubt));
  if (!doubts.some(isUnvisited)) visitedDoubtKeys.clear();
  const doubt = doubts.find(isUnvisited);
  visitedDoubtKeys.add(formatKey(doubt));
  updateState({ selectedTrackId: doubt.id });
  await seekToFrame(doubt.frame);
}

function keepBox(revision) {
  if (hasSelection()) return setKeyframe(revision, getSelectedBoxAsKeyframe());
  const row = { ...getSelectedBoxAsKeyframe(), id: createProvisionalTrackId() };
  selectTrack(row.id);
  return addTrack(revision, row);
}

function hideObject(revision) {
  const row = getSelectedRow();
  if (row && hasProposal(row) && row.proposal === "return") return rejectReturn(revision, row);
  return setKeyframe(revision, { id: state.selectedTrackId, frame: state.frame, state: "hidden" });
}

/** `direction` is "previous" or "next". */
function selectAdjacentTrack(direction) {
  const ids = state.status.tracks.map(({ id }) => id);
  if (direction === "previous") ids.reverse();
  selectTrack(ids[(ids.indexOf(state.selectedTrackId) + 1) % ids.length]);
}

function splitSelectedTrack(revision) {
  const provisionalId = createProvisionalTrackId();
  splitTrack(revision, state.selectedTrackId, state.frame, provisionalId);
  selectTrack(provisionalId);
}

async function toggleOutlines(revision) {
  if (state.status.hasMasks) return updateState({ areOutlinesShown: !state.areOutlinesShown });
  const explanation = "Every box gets a mask, now and after each edit. No box changes. This cannot be undone.";
  if (!(await requestConfirmation("Compute masks for this project?", explanation, "Compute masks"))) return;
  updateState({ areOutlinesShown: true });
  await enableMasks(revision);
}

async function retryFill() {
  await requestJson("fill", "POST");
  await refreshStatus();
}

// `run` receives the revision that was displayed when the key or button was pressed.
// `help` starts a line of the shortcut list; a command without it appends its key to the previous line.
export const commands = {
  togglePlayback: { keys: ["Space"], help: "Play or pause", run: togglePlayback },
  stepBackward: { keys: ["←"], help: "One frame", isEnabled: canStepBackward, run: () => stepFrames(-1) },
  stepForward: { keys: ["→"], isEnabled: canStepForward, run: () => stepFrames(1) },
  skipBackward: { keys: ["Shift+←"], help: "Ten frames", isEnabled: canStepBackward, run: () => stepFrames(-10) },
  skipForward: { keys: ["Shift+→"], isEnabled: canStepForward, run: () => stepFrames(10) },
  seekToStart: { keys: ["Home"], help: "First, last frame", run: () => seekToFrame(0) },
  seekToEnd: { keys: ["End"], run: () => seekToFrame(video.length - 1) },
  seekToPreviousKeyframe: {
    keys: ["↑"],
    help: "Previous, next keyframe",
    isEnabled: () => canSeekToKeyframe("previous"),
    run: () => seekToKeyframe("previous"),
  },
  seekToNextKeyframe: { keys: ["↓"], isEnabled: () => canSeekToKeyframe("next"), run: () => seekToKeyframe("next") },
  seekToDoubtfulFrame: { keys: ["D"], help: "Next doubtful frame", isEnabled: hasTracks, run: seekToDoubtfulFrame },
  startNewTrack: { keys: ["N"], help: "New track", run: () => selectTrack(null) },
  selectNextTrack: {
    keys: ["T"],
    help: "Next, previous track",
    isEnabled: hasTracks,
    run: () => selectAdjacentTrack("next"),
  },
  selectPreviousTrack: { keys: ["Shift+T"], isEnabled: hasTracks, run: () => selectAdjacentTrack("previous") },
  keepBox: {
    keys: ["K"],
    help: "Keep box as a keyframe",
    isEnabled: () => hasSelectedBox() && (getSelectedRow().state !== "keyframe" || isUncertainKeyframe(getSelectedRow())),
    run: keepBox,
  },
  discardSuggestion: { keys: ["Escape"], help: "Cancel", run: discardSuggestion },
  startTrackHere: {
    keys: ["S"],
    help: "Starts here",
    isEnabled: () => hasSelection() && hasSelectedBox(),
    run: (revision) => startTrackAt(revision, getSelectedBoxAsKeyframe()),
  },
  hideObject: { keys: ["H"], help: "Hidden from here on", isEnabled: hasSelection, run: hideObject },
  removeKeyframe: {
    keys: ["Delete", "Backspace"],
    help: "Delete keyframe",
    isEnabled: canRemoveKeyframe,
    run: (revision) => removeKeyframe(revision, state.selectedTrackId, state.frame),
  },
  splitTrack: {
    keys: ["X"],
    help: "Split track here",
    isEnabled: () => isSelectionFilled() && state.frame > 0,
    run: splitSelectedTrack,
  },
  joinTracks: {
    keys: ["J"],
    help: "Join tracks",
    isEnabled: () => isSelectionFilled() && state.status.tracks.length > 1,
    run: requestJoin,
  },
  removeTrack: {
    keys: ["Shift+Delete"],
    help: "Remove track",
    isEnabled: hasSelection,
    run: (revision) => {
      removeTrack(revision, state.selectedTrackId);
      selectTrack(null);
    },
  },
  undo: {
    keys: ["Ctrl+Z"],
    help: "Undo, redo",
    isEnabled: () => canReplay("undo"),
    run: (revision) => replayHistory(revision, "undo"),
  },
  redo: {
    keys: ["Ctrl+Y", "Ctrl+Shift+Z"],
    isEnabled: () => canReplay("redo"),
    run: (revision) => replayHistory(revision, "redo"),
  },
  zoomIn: { keys: ["+", "="], help: "Zoom in, out, fit", run: () => zoomViewport(1.5) },
  zoomOut: { keys: ["-"], run: () => zoomViewport(1 / 1.5) },
  fitViewport: { keys: ["F"], run: fitViewport },
  toggleOutlines: { keys: ["O"], help: "Mask outlines", run: toggleOutlines },
  retryFill: { keys: [], run: retryFill },
  downloadExport: { keys: [], isEnabled: () => hasTracks() && !state.isExporting, run: downloadExport },
};

export const isCommandEnabled = (command) => command.isEnabled?.() ?? true;

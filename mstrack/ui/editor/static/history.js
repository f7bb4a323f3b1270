// Undo and redo. All tabs and processes share one history, so replaying another's entry needs a confirmation.

import { requestConfirmation, showNotification } from "./dom.js";
import { enqueueEdit, sendEdit } from "./edit-queue.js";
import { requestJson } from "./http.js";
import { seekToFrame } from "./player.js";
import { monitorRequest, refreshStatus } from "./polling.js";
import { isOwnHistoryEntry, skipOwnEdits } from "./revisions.js";
import { findTrack, updateState, watchSelection } from "./state.js";

const MESSAGES = {
  undo: {
    verb: "Undo",
    pastTense: "Undid",
    explanation: "This edit may have been made in another tab, by another program, or before this page was loaded.",
  },
  redo: {
    verb: "Redo",
    pastTense: "Redid",
    explanation: "This edit may have been undone in another tab, by another program, or before this page was loaded.",
  },
};

let closedDialogCount = 0;

/** Returns whether to send the request. If `revision` is stale there is no dialog, because the server rejects it. */
async function confirmReplay(direction, revision) {
  if (isOwnHistoryEntry(direction, revision)) return true;
  const history = await monitorRequest(requestJson("history"));
  const summary = history[direction];
  if (history.revision !== revision || !summary) return true;
  const { verb, explanation } = MESSAGES[direction];
  updateState({ isAwaitingConfirmation: true });
  const isConfirmed = await requestConfirmation(`${verb} ${summary.text}?`, explanation, verb);
  updateState({ isAwaitingConfirmation: false });
  closedDialogCount++;
  return isConfirmed;
}

/** Replays one history entry, names it, and seeks to its frame. `direction` is "undo" or "redo". */
export function replayHistory(baseRevision, direction) {
  const initialDialogCount = closedDialogCount;
  const isSelectionUnchanged = watchSelection();
  return enqueueEdit(async () => {
    if (closedDialogCount !== initialDialogCount) return; // a repeated key press that was queued behind a dialog
    if (!(await confirmReplay(direction, skipOwnEdits(baseRevision)))) return;
    const summary = await sendEdit(baseRevision, "POST", direction, { kind: direction });
    if (!summary) return showNotification(`There is nothing to ${direction}.`, "info");
    showNotification(`${MESSAGES[direction].pastTense} ${summary.text}.`, "info");
    await refreshStatus();
    if (!isSelectionUnchanged()) return;
    if (findTrack(summary.track)) updateState({ selectedTrackId: summary.track });
    if (summary.frame !== null) seekToFrame(summary.frame);
  });
}

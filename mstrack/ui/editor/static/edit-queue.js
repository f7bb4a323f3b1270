// Sends edits one at a time, in the order of their gestures.

import { showNotification } from "./dom.js";
import { requestJson } from "./http.js";
import { monitorRequest, refreshStatus } from "./polling.js";
import { recordOwnEdit, skipOwnEdits } from "./revisions.js";
import { state, updateState } from "./state.js";

let queueTail = Promise.resolve();

export const waitForQueuedEdits = () => queueTail;

/** Runs the async `task` after all earlier ones, and reports its failure. Resolves when the page shows the outcome. */
export async function enqueueEdit(task) {
  updateState({ pendingEditCount: state.pendingEditCount + 1, hasLastEditFailed: false, suggestedRow: null });
  queueTail = queueTail.then(task).catch((error) => {
    showNotification(`Not saved: ${error.message}`);
    updateState({ hasLastEditFailed: true });
  });
  await queueTail;
  await refreshStatus();
  updateState({ pendingEditCount: state.pendingEditCount - 1 });
}

/**
 * Sends one edit from inside a queued task, and returns the server's result. The server rejects the edit if anything
 * but this tab has edited the project since `baseRevision`. `kind` is "edit", "undo", "redo", or "setting" for a change
 * that has no history entry.
 */
export async function sendEdit(baseRevision, method, path, { body, kind = "edit" } = {}) {
  const expectedRevision = skipOwnEdits(baseRevision);
  const { revision, result } = await monitorRequest(requestJson(`${path}?revision=${expectedRevision}`, method, body));
  recordOwnEdit(kind, expectedRevision, revision);
  return result;
}

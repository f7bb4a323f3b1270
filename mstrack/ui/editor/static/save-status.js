// Shows whether all edits are saved and filled, and asks before the page closes with unsaved ones.

import { getElement } from "./dom.js";
import { addStateListener, state } from "./state.js";

function formatError() {
  if (state.overdueRequestCount > 0)
    return `${state.pendingEditCount > 0 ? "Not saved yet: the" : "The"} server is not responding`;
  if (state.connectionError) return state.connectionError;
  if (state.hasLastEditFailed) return "An edit was not saved";
  return state.status.error && `Filling failed: ${state.status.error}`;
}

function formatActivity() {
  if (state.isAwaitingConfirmation) return "Waiting for confirmation";
  if (state.hasUncommittedLabel) return "Label not saved: press Enter";
  if (state.pendingEditCount > 0) return "Saving…";
  if (state.status.busy) return `Filling: ${state.status.pending.toLocaleString("en")} frames to go`;
  return state.isExporting ? "Exporting…" : "Saved";
}

addStateListener(() => {
  const { busy, done, pending } = state.status;
  const error = formatError();
  const progress = getElement("progress");
  getElement("status").textContent = error ?? formatActivity();
  getElement("status").classList.toggle("error", error !== null);
  progress.hidden = !(busy || state.isExporting) || state.connectionError !== null;
  if (busy && done) progress.value = done / (done + pending);
  else progress.removeAttribute("value");
});

addEventListener("beforeunload", (event) => {
  if (state.pendingEditCount > 0 || state.hasUncommittedLabel) event.preventDefault();
});

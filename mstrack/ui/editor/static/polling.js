// Polls the server for fill progress and for changes made by other tabs and processes.

import { requestJson } from "./http.js";
import { loadFrame } from "./player.js";
import { addStateListener, findTrack, state, updateState } from "./state.js";
import { coalesceCalls } from "./utilities.js";

const BUSY_POLL_INTERVAL_MS = 250;
const IDLE_POLL_INTERVAL_MS = 2000;
const OVERDUE_DELAY_MS = 3000;

let pollTimer;
let loadedDataVersion = null;
let latestKnownRevision = state.rowsRevision;

/** Awaits `request`, and counts it as overdue after OVERDUE_DELAY_MS. It is not aborted: an edit may still commit. */
export async function monitorRequest(request) {
  let isOverdue = false;
  const timer = setTimeout(() => {
    isOverdue = true;
    updateState({ overdueRequestCount: state.overdueRequestCount + 1 });
  }, OVERDUE_DELAY_MS);
  try {
    return await request;
  } finally {
    clearTimeout(timer);
    if (isOverdue) updateState({ overdueRequestCount: state.overdueRequestCount - 1 });
  }
}

/** Reloads the status, and the displayed frame's rows if they may have changed. Never rejects. */
export const refreshStatus = coalesceCalls(async () => {
  clearTimeout(pollTimer);
  try {
    const status = await monitorRequest(requestJson("status"));
    latestKnownRevision = status.revision;
    // Rows first, so that the page never shows the new labels while it holds rows of an older revision.
    if (status.dataVersion !== loadedDataVersion) await loadFrame();
    loadedDataVersion = status.dataVersion;
    const id = state.selectedTrackId;
    const isSelectionRemoved = findTrack(id) && !status.tracks.some((track) => track.id === id);
    updateState({ status, selectedTrackId: isSelectionRemoved ? null : id, connectionError: null });
  } catch (error) {
    updateState({ connectionError: error.message });
  }
  pollTimer = setTimeout(refreshStatus, state.status.busy ? BUSY_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
});

addStateListener(() => {
  if (state.rowsRevision <= latestKnownRevision) return;
  latestKnownRevision = state.rowsRevision;
  refreshStatus();
});
addEventListener("focus", refreshStatus);

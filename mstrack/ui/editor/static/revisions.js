// Optimistic concurrency control: the revision that an edit is based on, and the revisions that this tab produced.

import { state } from "./state.js";

const ownSuccessors = new Map(); // revision before each edit of this tab -> revision after it

// How many entries at the top of the undo and redo stacks this tab put there. Valid only at `revision`.
let ownHistory = { revision: null, undo: 0, redo: 0 };
let pointerDownRevision = null;

/** Returns the revision of the oldest data on screen. */
export const getDisplayedRevision = () => Math.min(state.status.revision, state.rowsRevision);

/** Returns the revision that was displayed when the gesture that caused `clickEvent` began. */
export const getClickRevision = (clickEvent) => (clickEvent.detail > 0 ? pointerDownRevision : getDisplayedRevision());

/** Returns `revision` advanced past the consecutive edits that this tab has made since. */
export function skipOwnEdits(revision) {
  while (ownSuccessors.has(revision)) revision = ownSuccessors.get(revision);
  return revision;
}

const getOwnHistory = (revision) => (ownHistory.revision === revision ? ownHistory : { undo: 0, redo: 0 });

/** Returns whether the entry that `direction` ("undo" or "redo") would replay at `revision` is this tab's. */
export const isOwnHistoryEntry = (direction, revision) => getOwnHistory(revision)[direction] > 0;

/** Records that this tab changed the project from `previousRevision` to `revision`. */
export function recordOwnEdit(kind, previousRevision, revision) {
  if (revision === previousRevision) return; // the edit changed nothing, so it has no history entry
  const { undo, redo } = getOwnHistory(previousRevision);
  const counts = {
    edit: { undo: undo + 1, redo: 0 },
    setting: { undo, redo },
    undo: { undo: Math.max(undo - 1, 0), redo: redo + 1 },
    redo: { undo: undo + 1, redo: Math.max(redo - 1, 0) },
  };
  ownHistory = { revision, ...counts[kind] };
  ownSuccessors.set(previousRevision, revision);
}

addEventListener("pointerdown", () => (pointerDownRevision = getDisplayedRevision()), { capture: true });

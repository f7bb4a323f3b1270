// Edits of tracks and keyframes. Each `baseRevision` is the revision that was displayed when the gesture began.

import { getElement, showNotification } from "./dom.js";
import { enqueueEdit, sendEdit } from "./edit-queue.js";
import { requestJson } from "./http.js";
import { monitorRequest } from "./polling.js";
import { addUnsavedRow, assignTrackId, hasBox, removeUnsavedRow, resolveTrackId } from "./state.js";

const serializeBox = (row) => (hasBox(row) ? [row.x, row.y, row.w, row.h] : null);

function getTrackPath(id) {
  if (resolveTrackId(id) === null) throw new Error("the track was not created. Draw its box again.");
  return `tracks/${resolveTrackId(id)}`;
}

/** Returns the sorted frames of the track's keyframes. */
export const fetchKeyframeFrames = (id) => requestJson(`${getTrackPath(id)}/keyframes`);

/** Enqueues `task`, and displays `row` until the page shows the outcome. */
async function enqueueRowEdit(row, task) {
  addUnsavedRow(row);
  await enqueueEdit(task);
  removeUnsavedRow(row);
}

/** Creates a track whose first keyframe is `row`. `row.id` is a provisional id. */
export function addTrack(baseRevision, row) {
  const body = { label: getElement("new-track-label").value, frame: row.frame, box: serializeBox(row) };
  return enqueueRowEdit(row, async () => {
    let id = null;
    try {
      id = await sendEdit(baseRevision, "POST", "tracks", { body });
    } finally {
      assignTrackId(row.id, id);
    }
  });
}

/** Stores `row`, whose state is "keyframe" or "hidden". */
export function setKeyframe(baseRevision, row) {
  const body = { box: serializeBox(row) };
  return enqueueRowEdit(row, () =>
    sendEdit(baseRevision, "PUT", `${getTrackPath(row.id)}/keyframes/${row.frame}`, { body }),
  );
}

/** Stores the keyframe `row` as the track's first box, and hides the object in all earlier frames. */
export function startTrackAt(baseRevision, row) {
  const body = { box: serializeBox(row) };
  return enqueueRowEdit(row, () =>
    sendEdit(baseRevision, "PUT", `${getTrackPath(row.id)}/start/${row.frame}`, { body }),
  );
}

/** Hides the object in the whole absence in which `row` is a proposed return. */
export const rejectReturn = (baseRevision, row) =>
  enqueueRowEdit({ ...row, state: "hidden" }, () =>
    sendEdit(baseRevision, "DELETE", `${getTrackPath(row.id)}/returns/${row.frame}`),
  );

export function removeKeyframe(baseRevision, id, frame) {
  return enqueueEdit(async () => {
    const frames = await monitorRequest(fetchKeyframeFrames(id));
    if (frames.includes(frame)) await sendEdit(baseRevision, "DELETE", `${getTrackPath(id)}/keyframes/${frame}`);
    else
      showNotification(
        "This frame has no keyframe. Draw a box if the object is visible, or press ↑ for the previous keyframe.",
      );
  });
}

export const renameTrack = (baseRevision, id, label) =>
  enqueueEdit(() => sendEdit(baseRevision, "PATCH", getTrackPath(id), { body: { label } }));

/** Moves the track's rows from `frame` on to a new track. If that fails, `provisionalId` resolves to `id`. */
export function splitTrack(baseRevision, id, frame, provisionalId) {
  return enqueueEdit(async () => {
    let assignedId = id;
    try {
      assignedId = await sendEdit(baseRevision, "POST", `${getTrackPath(id)}/split/${frame}`);
    } finally {
      assignTrackId(provisionalId, assignedId);
    }
  });
}

/** Moves the boxes of track `otherId` to track `id`, and removes the former. */
export const joinTracks = (baseRevision, id, otherId) =>
  enqueueEdit(() => sendEdit(baseRevision, "POST", `${getTrackPath(id)}/join/${otherId}`));

export const enableMasks = (baseRevision) =>
  enqueueEdit(() => sendEdit(baseRevision, "PUT", "masks", { kind: "setting" }));

export const removeTrack = (baseRevision, id) => enqueueEdit(() => sendEdit(baseRevision, "DELETE", getTrackPath(id)));

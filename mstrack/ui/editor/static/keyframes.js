// The frames of the selected track's keyframes, which determine whether the keyframe commands are enabled.

import { fetchKeyframeFrames } from "./edits.js";
import { addStateListener, findTrack, state, updateState } from "./state.js";

let request = { key: null, frames: null };

const formatKey = () => `${String(state.selectedTrackId)} ${state.status.revision}`;

/** Returns the sorted frames, or null while they are being loaded or edited. */
export const getSelectedKeyframeFrames = () =>
  request.key === formatKey() && state.pendingEditCount === 0 ? request.frames : null;

addStateListener(async () => {
  if (request.key === formatKey() || !findTrack(state.selectedTrackId)) return;
  const ownRequest = (request = { key: formatKey(), frames: null });
  ownRequest.frames = await fetchKeyframeFrames(state.selectedTrackId).catch(() => null); // polling reports failures
  updateState();
});

// Seeking and playback. A frame's image and its rows are always displayed together.

import { getElement, showNotification } from "./dom.js";
import { requestJson, sendRequest } from "./http.js";
import { updateState, video } from "./state.js";
import { clamp, coalesceCalls, sleep } from "./utilities.js";

const MAX_LAG_MS = 100; // playback compensates for delays up to this long

const canvas = Object.assign(getElement("frame-image"), { width: video.width, height: video.height });
const context = canvas.getContext("2d");
let targetFrame = 0;
let drawnFrame = null;
let playbackToken = null;
let prefetched = null; // {frame, imagePromise} of the next frame during playback

async function fetchImage(frame) {
  try {
    return await createImageBitmap(await (await sendRequest(`frames/${frame}/image`)).blob());
  } catch (error) {
    showNotification(error.message);
    return null;
  }
}

/** Displays `targetFrame`. If its image is already drawn, reloads only its rows. */
export const loadFrame = coalesceCalls(async () => {
  const frame = targetFrame;
  const imagePromise =
    frame !== drawnFrame && (prefetched?.frame === frame ? prefetched.imagePromise : fetchImage(frame));
  if (imagePromise) prefetched = null;
  const [{ time, rows, revision }, image] = await Promise.all([requestJson(`frames/${frame}`), imagePromise]);
  if (frame !== drawnFrame) {
    context.clearRect(0, 0, video.width, video.height);
    if (image) context.drawImage(image, 0, 0, video.width, video.height);
    image?.close();
    drawnFrame = frame;
    if (playbackToken && frame + 1 < video.length)
      prefetched = { frame: frame + 1, imagePromise: fetchImage(frame + 1) };
  }
  updateState({ frame, time, rows, rowsRevision: revision });
});

function pausePlayback() {
  if (!playbackToken) return;
  playbackToken = null;
  updateState({ isPlaying: false });
}

export function seekToFrame(frame) {
  pausePlayback();
  targetFrame = clamp(Math.round(frame), 0, video.length - 1);
  return loadFrame();
}

/** Returns the frame that is displayed, or that will be when the current seek completes. */
export const getTargetFrame = () => targetFrame;
export const stepFrames = (frameCount) => seekToFrame(targetFrame + frameCount);

/** Playback displays every frame: if loading is slower than the frame rate, it slows down and drops none. */
export async function togglePlayback() {
  if (playbackToken) return pausePlayback();
  const token = (playbackToken = Symbol("playback"));
  const firstFrame = targetFrame === video.length - 1 ? 0 : targetFrame + 1;
  updateState({ isPlaying: true });
  let deadline = performance.now();
  try {
    for (let frame = firstFrame; frame < video.length && playbackToken === token; frame++) {
      targetFrame = frame;
      await loadFrame();
      const intervalMs = 1000 / video.fps / getElement("playback-speed").value;
      deadline = Math.max(deadline + intervalMs, performance.now() - MAX_LAG_MS);
      await sleep(deadline - performance.now());
    }
  } finally {
    if (playbackToken === token) pausePlayback();
  }
}

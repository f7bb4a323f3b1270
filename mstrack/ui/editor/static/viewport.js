// The transform from image pixels to the stage: zooming and panning.

import { captureDrag, getElement } from "./dom.js";
import { updateState, video } from "./state.js";
import { clamp } from "./utilities.js";

const MAX_SCALE = 40;
const PIXELATED_SCALE = 4;
const MARGIN = 36; // CSS pixels

const stage = getElement("stage");
const frameLayer = getElement("frame-layer");
const transform = { x: 0, y: 0, scale: 1, isFitted: true };

const computeFitScale = () =>
  Math.max(
    Math.min((stage.clientWidth - MARGIN) / video.width, (stage.clientHeight - 2 * MARGIN) / video.height),
    0.01,
  );

function updateTransform(changes) {
  const { x, y, scale } = Object.assign(transform, { isFitted: false }, changes);
  const size = { width: `${video.width * scale}px`, height: `${video.height * scale}px` };
  Object.assign(frameLayer.style, { left: `${x}px`, top: `${y}px` }, size);
  getElement("frame-image").classList.toggle("pixelated", scale >= PIXELATED_SCALE);
  updateState(); // the labels are placed in stage coordinates
}

export function fitViewport() {
  const scale = computeFitScale();
  const x = (stage.clientWidth - video.width * scale) / 2;
  updateTransform({ x, y: (stage.clientHeight - video.height * scale) / 2, scale, isFitted: true });
}

/** Multiplies the scale by `factor`, keeping the stage position (x, y) fixed. */
export function zoomViewport(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const scale = clamp(transform.scale * factor, computeFitScale() / 2, MAX_SCALE);
  const ratio = scale / transform.scale;
  updateTransform({ x: x - (x - transform.x) * ratio, y: y - (y - transform.y) * ratio, scale });
}

export function startPan(downEvent) {
  const initial = { ...transform };
  const onMove = ({ clientX, clientY }) =>
    updateTransform({ x: initial.x + clientX - downEvent.clientX, y: initial.y + clientY - downEvent.clientY });
  captureDrag(stage, downEvent, onMove, (isCompleted) => isCompleted || updateTransform(initial));
}

/** Returns `box`, in image pixels, as a rectangle on the stage that is clipped to `bounds`. Null if it is outside. */
export function getVisibleRectangle(box, bounds) {
  const convertX = (x) => clamp(transform.x + x * transform.scale, 0, bounds.w);
  const convertY = (y) => clamp(transform.y + y * transform.scale, 0, bounds.h);
  const [x, y] = [convertX(box.x), convertY(box.y)];
  const [w, h] = [convertX(box.x + box.w) - x, convertY(box.y + box.h) - y];
  return w > 0 && h > 0 ? { x, y, w, h } : null;
}

/** Returns the [x, y] position of a pointer event in image pixels. */
export function getImagePosition(event) {
  const { left, top } = frameLayer.getBoundingClientRect();
  return [(event.clientX - left) / transform.scale, (event.clientY - top) / transform.scale];
}

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = stage.getBoundingClientRect();
  zoomViewport(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
});
new ResizeObserver(() => (transform.isFitted ? fitViewport() : updateState())).observe(stage);

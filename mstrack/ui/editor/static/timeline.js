// The timeline: one lane per track, colored by confidence, with its keyframes. Drag scrubs, and Ctrl+wheel zooms.

import { captureDrag, getElement } from "./dom.js";
import { requestJson } from "./http.js";
import { seekToFrame } from "./player.js";
import { addStateListener, getTrackColor, selectTrack, state, video } from "./state.js";
import { clamp, coalesceCalls, sleep, truncateText } from "./utilities.js";

// Lengths in CSS pixels.
const GUTTER_WIDTH = 110;
const RULER_HEIGHT = 20;
const LANE_HEIGHT = 22;
const MIN_TICK_SPACING = 70;
const MARKER_RADIUS = 7;

const MAX_LABEL_LENGTH = 12; // graphemes
const MIN_VISIBLE_FRAME_COUNT = 20;
const LANE_PAGE_SIZE = 16; // lanes are loaded in whole pages, around those in view
const THROTTLE_FACTOR = 8; // while filling, the delay between loads as a multiple of one load's duration
const HIDDEN_LEVEL = -1; // the levels of timeline.py
const LOST_LEVEL = -2;

const scroller = getElement("lanes");
const canvas = getElement("timeline"); // covers the scroller's viewport, and shows only the lanes in view
const getThemeColor = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}-color`);
const [HIDDEN_COLOR, LOST_COLOR, MUTED_COLOR, EMPTY_COLOR] = ["hidden", "lost", "muted", "control"].map(getThemeColor);

let range = { start: 0, frameCount: video.length };
let loadedData = { ...range, lanes: {} };
let requestedKey = "";
let drawnKey = "";
let revealedKey = "";

const getLaneWidth = () => canvas.clientWidth - GUTTER_WIDTH - 8;
const convertFrameToX = (frame) => GUTTER_WIDTH + ((frame - range.start) / range.frameCount) * getLaneWidth();

function getFrameAtPointer(event) {
  const fraction = (event.clientX - canvas.getBoundingClientRect().left - GUTTER_WIDTH) / getLaneWidth();
  return range.start + clamp(Math.floor(fraction * range.frameCount), 0, range.frameCount - 1);
}

function setRange(start, frameCount) {
  range = { start: clamp(Math.round(start), 0, video.length - frameCount), frameCount };
}

function getLaneQuery() {
  const pageHeight = LANE_PAGE_SIZE * LANE_HEIGHT;
  const first = Math.floor(scroller.scrollTop / pageHeight - 0.5) * LANE_PAGE_SIZE;
  const stop = Math.ceil((scroller.scrollTop + scroller.clientHeight) / pageHeight + 0.5) * LANE_PAGE_SIZE;
  return `first_lane=${Math.max(first, 0)}&stop_lane=${stop}`;
}

const loadLanes = coalesceCalls(async () => {
  const { start, frameCount } = range;
  const startTime = performance.now();
  const lanes = await requestJson(`timeline?start=${start}&stop=${start + frameCount}&${getLaneQuery()}`);
  loadedData = { start, frameCount, lanes };
  drawTimeline();
  if (state.status.busy) await sleep(THROTTLE_FACTOR * (performance.now() - startTime));
});

function drawRuler(context) {
  const minInterval = Math.max((range.frameCount * MIN_TICK_SPACING) / getLaneWidth(), 1);
  const magnitude = 10 ** Math.floor(Math.log10(minInterval));
  const interval = magnitude * [1, 2, 5, 10].find((multiple) => multiple * magnitude >= minInterval);
  context.clearRect(0, 0, canvas.clientWidth, RULER_HEIGHT);
  context.fillStyle = MUTED_COLOR;
  for (
    let frame = Math.ceil(range.start / interval) * interval;
    frame < range.start + range.frameCount;
    frame += interval
  ) {
    context.fillRect(convertFrameToX(frame + 0.5), 4, 1, RULER_HEIGHT - 6);
    context.fillText(frame, convertFrameToX(frame + 0.5) + 4, RULER_HEIGHT / 2);
  }
}

function getLevelColor(level) {
  if (level === LOST_LEVEL) return LOST_COLOR;
  return level === HIDDEN_LEVEL ? HIDDEN_COLOR : `hsl(${140 * level} 55% 45%)`;
}

function drawLane(context, { id }, top) {
  const { levels, keyframes } = loadedData.lanes[id] ?? { levels: [], keyframes: [] };
  const getColumnX = (column) =>
    Math.round(convertFrameToX(loadedData.start + (column * loadedData.frameCount) / levels.length));
  context.fillStyle = EMPTY_COLOR;
  context.fillRect(GUTTER_WIDTH, top + 4, getLaneWidth(), LANE_HEIGHT - 8);
  levels.forEach((level, column) => {
    if (level === null) return;
    const inset = level === LOST_LEVEL ? 1 : 4; // lost columns are taller, so that color is not their only cue
    context.fillStyle = getLevelColor(level);
    context.fillRect(
      getColumnX(column),
      top + inset,
      getColumnX(column + 1) - getColumnX(column),
      LANE_HEIGHT - 2 * inset,
    );
  });
  context.fillStyle = "#fff";
  for (const column of keyframes) {
    const [x, y, r] = [(getColumnX(column) + getColumnX(column + 1)) / 2, top + LANE_HEIGHT / 2, MARKER_RADIUS];
    const marker = new Path2D(`M${x} ${y - r}L${x + r} ${y}L${x} ${y + r}L${x - r} ${y}z`);
    context.fill(marker);
    context.stroke(marker);
  }
  context.clearRect(0, top, GUTTER_WIDTH - MARKER_RADIUS, LANE_HEIGHT);
}

/** Draws a stripe in the track's color, which fills the gutter if the track is selected, and its id and label. */
function drawLaneName(context, { id, label }, top) {
  const isSelected = id === state.selectedTrackId;
  const width = GUTTER_WIDTH - MARKER_RADIUS;
  context.fillStyle = getTrackColor(id);
  context.fillRect(0, top + 2, isSelected ? width : 4, LANE_HEIGHT - 4);
  context.fillStyle = isSelected ? "#111" : MUTED_COLOR;
  context.fillText(`${id}  ${truncateText(label, MAX_LABEL_LENGTH)}`, 8, top + LANE_HEIGHT / 2, width - 10);
}

function drawTimeline() {
  const height = scroller.clientHeight;
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio });
  const context = Object.assign(canvas.getContext("2d"), {
    font: "12px system-ui, sans-serif",
    textBaseline: "middle",
  });
  context.scale(devicePixelRatio, devicePixelRatio);
  for (const [index, track] of state.status.tracks.entries()) {
    const top = RULER_HEIGHT + index * LANE_HEIGHT - scroller.scrollTop;
    if (top < -LANE_HEIGHT || top > height) continue;
    drawLane(context, track, top);
    drawLaneName(context, track, top);
  }
  drawRuler(context);
}

/** Scrolls by the least distance that shows the selected track's lane, unless only the user has scrolled since. */
function revealSelectedLane() {
  const index = state.status.tracks.findIndex(({ id }) => id === state.selectedTrackId);
  const key = [String(state.selectedTrackId), index, scroller.clientHeight].join();
  if (index >= 0 && key !== revealedKey) {
    const minScrollTop = RULER_HEIGHT + (index + 1) * LANE_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, minScrollTop, index * LANE_HEIGHT);
  }
  revealedKey = key;
}

function renderTimeline() {
  if (state.frame < range.start || state.frame >= range.start + range.frameCount) {
    setRange(state.frame - range.frameCount / 2, range.frameCount);
  }
  getElement("lane-content").style.height = `${RULER_HEIGHT + LANE_HEIGHT * state.status.tracks.length}px`;
  revealSelectedLane();
  const { clientWidth, clientHeight, scrollTop } = scroller;
  const dataKey = [state.status.dataVersion, range.start, range.frameCount, getLaneQuery()].join();
  const drawingKey = [dataKey, String(state.selectedTrackId), clientWidth, clientHeight, scrollTop].join();
  if (dataKey !== requestedKey) loadLanes();
  if (drawingKey !== drawnKey) drawTimeline();
  [requestedKey, drawnKey] = [dataKey, drawingKey];
  getElement("playhead").style.left = `${convertFrameToX(state.frame + 0.5)}px`;
}

canvas.addEventListener("pointerdown", (downEvent) => {
  const seekToPointer = (event) => seekToFrame(getFrameAtPointer(event));
  const initialFrame = state.frame;
  const track = state.status.tracks[Math.floor((downEvent.offsetY + scroller.scrollTop - RULER_HEIGHT) / LANE_HEIGHT)];
  if (track && downEvent.offsetY >= RULER_HEIGHT) selectTrack(track.id);
  if (downEvent.offsetX < GUTTER_WIDTH - MARKER_RADIUS) return;
  seekToPointer(downEvent);
  captureDrag(canvas, downEvent, seekToPointer, (isCompleted) => isCompleted || seekToFrame(initialFrame));
});
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const factor = event.deltaY > 0 ? 1.4 : 1 / 1.4;
  const frameCount = clamp(Math.round(range.frameCount * factor), MIN_VISIBLE_FRAME_COUNT, video.length);
  setRange(state.frame - ((state.frame - range.start) * frameCount) / range.frameCount, frameCount);
  renderTimeline();
});
new ResizeObserver(renderTimeline).observe(scroller);
scroller.addEventListener("scroll", renderTimeline);
addStateListener(renderTimeline);

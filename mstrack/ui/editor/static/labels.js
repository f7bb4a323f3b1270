// Renders the labels of the boxes in view, each with a leader line to its box.

import { createElement, createSvgElement, getElement } from "./dom.js";
import { placeLabels } from "./label-layout.js";
import { findTrack, getTrackColor, hasProposal, isSelected, isUnconfirmed, sortSelectedFirst } from "./state.js";
import { clamp } from "./utilities.js";
import { getVisibleRectangle } from "./viewport.js";

const MAX_COVERAGE = 0.08; // fraction of the stage; if labels would cover more, unselected ones show only their id
const MAX_LABEL_COUNT = 200; // more would hide the image, so only the selected box then has one

const stage = getElement("stage");
const layer = getElement("labels");
let measured = { key: null, sizes: [] };
let previousKeys = new Map(); // by track id

const getRowColor = (row) => (hasProposal(row) ? "var(--lost-color)" : getTrackColor(row.id));
const getCenter = ({ x, y, w, h }) => [x + w / 2, y + h / 2];
const clampToRectangle = ([x, y], bounds) => [
  clamp(x, bounds.x, bounds.x + bounds.w),
  clamp(y, bounds.y, bounds.y + bounds.h),
];
const measureElement = (element) => ({ w: element.offsetWidth, h: element.offsetHeight });

function describeLabel(row) {
  const track = findTrack(row.id);
  const suffix = `${track ? ` ${row.id}` : ""}${isUnconfirmed(row) ? "?" : ""}`;
  const className = isSelected(row) ? "label selected" : "label";
  return { name: track?.label ?? "new track", suffix, className, color: getRowColor(row) };
}

function createLabel({ name, suffix, className, color }) {
  const children = [createElement("bdi", {}, name), createElement("strong", {}, suffix)];
  const label = createElement("div", { className, title: name }, ...children);
  label.style.background = color;
  return label;
}

/** Gives the layer one element per row, and returns their sizes. They are reused while only the boxes move. */
function updateLabelElements(rows, bounds) {
  const descriptions = rows.map(describeLabel);
  const key = JSON.stringify([bounds, descriptions]);
  if (key === measured.key) return measured.sizes;
  const elements = descriptions.map(createLabel);
  layer.classList.remove("compact");
  layer.replaceChildren(...elements);
  const area = elements.reduce((sum, { offsetWidth, offsetHeight }) => sum + offsetWidth * offsetHeight, 0);
  layer.classList.toggle("compact", area > MAX_COVERAGE * bounds.w * bounds.h);
  measured = { key, sizes: elements.map(measureElement) };
  return measured.sizes;
}

function createLeaderLine(row, box, labelRectangle) {
  const start = clampToRectangle(getCenter(box), labelRectangle);
  const line = createSvgElement("path", { d: `M${start}L${clampToRectangle(start, box)}` });
  line.style.stroke = getRowColor(row);
  return line;
}

/** Returns the rectangles of the badges and the hint. */
function listObstacles() {
  const origin = stage.getBoundingClientRect();
  return [...stage.querySelectorAll("#badges li, #hint")].map((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x: x - origin.x, y: y - origin.y, w: width, h: height };
  });
}

export function renderLabels(rows) {
  const bounds = measureElement(stage);
  const rowsInView = sortSelectedFirst(rows).filter((row) => getVisibleRectangle(row, bounds));
  const visibleRows = rowsInView.length > MAX_LABEL_COUNT ? rowsInView.filter(isSelected) : rowsInView;
  const sizes = updateLabelElements(visibleRows, bounds);
  const labels = visibleRows.map((row, index) => ({
    box: getVisibleRectangle(row, bounds),
    size: sizes[index],
    previousKey: previousKeys.get(row.id),
  }));
  const placements = placeLabels(labels, listObstacles(), bounds);
  const leaderLines = placements.map(({ rectangle }, index) => {
    const element = Object.assign(layer.children[index], { trackId: visibleRows[index].id });
    element.style.translate = `${rectangle.x}px ${rectangle.y}px`;
    return createLeaderLine(visibleRows[index], labels[index].box, rectangle);
  });
  getElement("leader-lines").replaceChildren(...leaderLines);
  previousKeys = new Map(visibleRows.map(({ id }, index) => [id, placements[index].key]));
}

// Greedy placement of labels around their boxes. Rectangles are {x, y, w, h} in CSS pixels of the stage.

import { clamp } from "./utilities.js";

const CELL_SIZE = 3; // of the occupancy grid, which keeps the time linear in the number of labels
const BOX_GAP = 7; // clears the resize handles
const RING_COUNT = 12;

// Costs of a position. Each ring of distance from the box costs 1.
const DIRECTION_COST = 0.04; // per index in a ring
const MOVE_COST = 0.8; // for leaving the previous position, so that labels do not flicker during playback
const BOX_COST = 3; // for lying wholly on a box
const LABEL_COST = 1e6; // for lying wholly on a label or an obstacle

class OccupancyGrid {
  #columnCount;
  #rowCount;
  #costs;

  constructor({ w, h }) {
    this.#columnCount = Math.ceil(w / CELL_SIZE);
    this.#rowCount = Math.ceil(h / CELL_SIZE);
    this.#costs = new Float64Array(this.#columnCount * this.#rowCount);
  }

  addCost(rectangle, cost) {
    this.#visitCells(rectangle, (index) => (this.#costs[index] += cost));
  }

  computeMeanCost(rectangle) {
    let sum = 0;
    this.#visitCells(rectangle, (index) => (sum += this.#costs[index]));
    return (sum * CELL_SIZE ** 2) / (rectangle.w * rectangle.h);
  }

  #visitCells({ x, y, w, h }, visit) {
    const [left, top] = [x, y].map((value) => Math.max(Math.floor(value / CELL_SIZE), 0));
    const right = Math.min(Math.ceil((x + w) / CELL_SIZE), this.#columnCount);
    const bottom = Math.min(Math.ceil((y + h) / CELL_SIZE), this.#rowCount);
    for (let row = top; row < bottom; row++)
      for (let column = left; column < right; column++) visit(row * this.#columnCount + column);
  }
}

/** Returns the [x, y] positions of a label of `size` in one ring around `box`, best first. */
function listPositions(box, size, ring) {
  const gap = BOX_GAP + ring * (size.h + CELL_SIZE);
  const [above, below] = [box.y - gap - size.h, box.y + box.h + gap];
  const [left, right] = [box.x - gap - size.w, box.x + box.w + gap];
  const [leftAligned, rightAligned] = [box.x, box.x + box.w - size.w];
  return [
    ...[above, below].flatMap((y) => [leftAligned, rightAligned].map((x) => [x, y])),
    ...[box.y, box.y + box.h - size.h, above, below].flatMap((y) => [right, left].map((x) => [x, y])),
  ];
}

function findBestPlacement({ box, size, previousKey }, bounds, grid) {
  let best = { cost: Infinity };
  for (let ring = 0; ring < Math.min(RING_COUNT, best.cost); ring++) {
    for (const [index, [x, y]] of listPositions(box, size, ring).entries()) {
      const key = index * RING_COUNT + ring;
      const baseCost = ring + DIRECTION_COST * index + (key === previousKey ? 0 : MOVE_COST);
      if (baseCost >= best.cost) continue;
      const rectangle = { x: clamp(x, 0, bounds.w - size.w), y: clamp(y, 0, bounds.h - size.h), w: size.w, h: size.h };
      const cost = baseCost + grid.computeMeanCost(rectangle);
      if (cost < best.cost) best = { cost, key, rectangle };
    }
  }
  return best;
}

/**
 * Returns a {rectangle, key} inside `bounds` for each of `labels`, which are {box, size, previousKey}. Earlier labels
 * have priority. `previousKey` is the `key` of the label's last placement, if any.
 */
export function placeLabels(labels, obstacles, bounds) {
  const grid = new OccupancyGrid(bounds);
  for (const { box } of labels) grid.addCost(box, BOX_COST);
  for (const obstacle of obstacles) grid.addCost(obstacle, LABEL_COST);
  return labels.map((label) => {
    const placement = findBestPlacement(label, bounds, grid);
    grid.addCost(placement.rectangle, LABEL_COST);
    return placement;
  });
}

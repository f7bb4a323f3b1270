// Functions that depend on neither the DOM nor the page's state.

export const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);
export const sleep = (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs));

const graphemeSegmenter = new Intl.Segmenter();

/** Returns `text`, shortened with an ellipsis if it has more than `maxLength` graphemes. */
export function truncateText(text, maxLength) {
  const graphemes = [];
  for (const { segment } of graphemeSegmenter.segment(text))
    if (graphemes.push(segment) > maxLength) return `${graphemes.slice(0, maxLength - 1).join("")}…`;
  return text;
}

/** Wraps the async `task` so that all calls made while it runs share one subsequent run. */
export function coalesceCalls(task) {
  let currentRun = Promise.resolve();
  let nextRun = null;
  const startRun = () => {
    nextRun = null;
    return (currentRun = task());
  };
  return () => (nextRun ??= currentRun.then(startRun, startRun));
}

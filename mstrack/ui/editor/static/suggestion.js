// Click-to-select: the box of the object at a position. It is only displayed, until the user keeps or adjusts it.

import { requestJson } from "./http.js";
import { addStateListener, resolveTrackId, state, updateState } from "./state.js";

export const discardSuggestion = () => updateState({ suggestedRow: null });

/** Suggests a box for the selected track, or for a new one, around the object at image position (x, y). */
export async function suggestBox(x, y) {
  // This row has no box, so a key press that precedes the response cannot keep the box that is being replaced.
  const pendingRow = { id: state.selectedTrackId, frame: state.frame, state: "searching" };
  updateState({ suggestedRow: pendingRow });
  let suggestedRow = null;
  try {
    const object = await requestJson(`frames/${pendingRow.frame}/object?x=${x}&y=${y}`);
    suggestedRow = { ...pendingRow, ...object, state: "suggested" };
  } finally {
    if (state.suggestedRow === pendingRow) updateState({ suggestedRow });
  }
}

addStateListener(() => {
  const row = state.suggestedRow;
  if (row && (row.frame !== state.frame || resolveTrackId(row.id) !== state.selectedTrackId)) discardSuggestion();
});

// The page's state, its change listeners, and the values derived from it.

import { requestJson } from "./http.js";
import { truncateText } from "./utilities.js";

const MAX_NAME_LENGTH = 24; // graphemes of a label in a message
const TRACK_COLORS = ["#ffd23f", "#4cc2ff", "#ff7eb6", "#7ee787", "#c9a0ff", "#ff9f5a", "#5eead4", "#f1f5f9"];

export const video = await requestJson("video");
const initialStatus = await requestJson("status");

export const state = {
  status: initialStatus,
  frame: 0, // index of the displayed frame, to which edits apply
  time: 0,
  rows: [],
  rowsRevision: initialStatus.revision, // project revision at which `rows` were read
  unsavedRows: [], // keyframes that are being dragged or saved, oldest first; they override `rows`
  suggestedRow: null, // result of click-to-select for the selected track; its id is null for a new track
  selectedTrackId: initialStatus.tracks[0]?.id ?? null, // if null, a drag creates a track
  isPlaying: false,
  areOutlinesShown: true,
  isExporting: false,
  isAwaitingConfirmation: false,
  pendingEditCount: 0,
  hasUncommittedLabel: false,
  hasLastEditFailed: false,
  overdueRequestCount: 0,
  connectionError: null, // message of the last status request, if it failed
};

const listeners = [];
export const addStateListener = (listener) => listeners.push(listener);

export function updateState(changes = {}) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

// Until the server assigns a new track's id, the selection and queued edits refer to it by a provisional id.
const assignedTrackIds = new Map();
export const createProvisionalTrackId = () => Symbol("provisional track id");
export const isProvisionalTrackId = (id) => typeof id === "symbol";
export const resolveTrackId = (id) => (assignedTrackIds.has(id) ? assignedTrackIds.get(id) : id);

/** Replaces `provisionalId` with `id`, which is null if the track was not created. */
export function assignTrackId(provisionalId, id) {
  assignedTrackIds.set(provisionalId, id);
  updateState({ selectedTrackId: resolveTrackId(state.selectedTrackId) });
}

let selectionCount = 0;

export function selectTrack(id) {
  selectionCount++;
  updateState({ selectedTrackId: id });
}

/** Returns a predicate that is true until the next `selectTrack`, so that a late response cannot override it. */
export function watchSelection() {
  const initialCount = selectionCount;
  return () => selectionCount === initialCount;
}

/** Returns one row per track for the displayed frame, with the suggestion and unsaved keyframes applied. */
export function getDisplayedRows() {
  const unsavedRows = state.unsavedRows
    .filter((row) => row.frame === state.frame)
    .map((row) => ({ ...row, id: resolveTrackId(row.id) }))
    .filter((row) => row.id !== null);
  if (!unsavedRows.length && !state.suggestedRow) return state.rows;
  const suggestedRows = state.suggestedRow ? [{ ...state.suggestedRow, id: state.selectedTrackId }] : [];
  return [...new Map([...state.rows, ...unsavedRows, ...suggestedRows].map((row) => [row.id, row])).values()];
}

export const addUnsavedRow = (row) => updateState({ unsavedRows: [...state.unsavedRows, row] });
export const removeUnsavedRow = (row) =>
  updateState({ unsavedRows: state.unsavedRows.filter((other) => other !== row) });

export const findRow = (id) => getDisplayedRows().find((row) => row.id === id);
export const hasBox = (row) => row.state === "tracked" || row.state === "keyframe";
/** A keyframe whose box is a tracker's: an imported one, or one at a split or a join. */
export const isUncertainKeyframe = (row) => row.state === "keyframe" && row.confidence < 1;
/** Returns whether `row` is lost, with a box that the tracker found but that is not a label. */
export const hasProposal = (row) => row.state === "lost" && Boolean(row.proposal);
/** Returns whether `row` has a box that becomes a label only if the user keeps it. */
export const isUnconfirmed = (row) => hasProposal(row) || row.state === "suggested";
export const isBoxDisplayed = (row) => hasBox(row) || isUnconfirmed(row);
export const isSelected = (row) => row.id === state.selectedTrackId;
export const sortSelectedFirst = (rows) => rows.toSorted((row, other) => isSelected(other) - isSelected(row));
export const getTrackColor = (id) =>
  id === null || isProvisionalTrackId(id) ? "#fff" : TRACK_COLORS.at((id - 1) % TRACK_COLORS.length);

const trackIndexes = new WeakMap(); // the tracks by id, for each status

export function findTrack(id) {
  const { tracks } = state.status;
  if (!trackIndexes.has(tracks)) trackIndexes.set(tracks, new Map(tracks.map((track) => [track.id, track])));
  return trackIndexes.get(tracks).get(id);
}

/** Returns the shortened label and the id, such as "fish 1", or "new track" if the status does not list it yet. */
export function formatTrackName(id) {
  const track = findTrack(id);
  return track ? `${truncateText(track.label, MAX_NAME_LENGTH)} ${id}` : "new track";
}

// Keeps the tab's frame, selection and outline toggle across a reload.

import { addStateListener, findTrack, state } from "./state.js";

const STORAGE_KEY = location.pathname; // contains the server's token, so another project on this port starts anew

const storedState = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
if (storedState)
  Object.assign(state, storedState, { selectedTrackId: findTrack(storedState.selectedTrackId)?.id ?? null });

addStateListener(() => {
  const { frame, selectedTrackId, areOutlinesShown } = state;
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ frame, selectedTrackId, areOutlinesShown }));
});

// The dialog that asks which track to join to the selected one.

import { createElement, getElement, showDialog } from "./dom.js";
import { joinTracks } from "./edits.js";
import { formatTrackName, getTrackColor, selectTrack, state } from "./state.js";

const trackSelect = getElement("join-tracks");
const joinButton = getElement("join-button");
let typedDigits = "";

const updateJoinButton = () => (joinButton.disabled = trackSelect.value === "");

function createOption({ id, label, isFilled }) {
  const option = createElement("option", { value: id, disabled: !isFilled }, `${id} ${label}`);
  if (!isFilled) option.append(" (filling)");
  option.style.setProperty("--track-color", getTrackColor(id));
  return option;
}

export async function requestJoin(baseRevision) {
  const selectedId = state.selectedTrackId;
  getElement("join-question").textContent = `Join ${formatTrackName(selectedId)} with which track?`;
  trackSelect.replaceChildren(...state.status.tracks.filter(({ id }) => id !== selectedId).map(createOption));
  typedDigits = "";
  updateJoinButton();
  if (!(await showDialog(getElement("join-dialog")))) return;
  const [id, otherId] = [selectedId, Number(trackSelect.value)].sort((first, second) => first - second);
  selectTrack(id);
  await joinTracks(baseRevision, id, otherId);
}

/** Selects the id that the digits spell. The browser's own type-ahead would select 10 for "11". */
function appendDigit(digit) {
  trackSelect.value = typedDigits += digit;
  updateJoinButton();
  const isPrefix = [...trackSelect.options].some(({ value }) => value !== typedDigits && value.startsWith(typedDigits));
  if (!isPrefix) typedDigits = "";
}

trackSelect.onchange = updateJoinButton;
trackSelect.ondblclick = () => joinButton.click();
trackSelect.addEventListener("keydown", (event) => {
  if (event.key === "Enter") joinButton.click();
  else if (/^\d$/.test(event.key)) appendDigit(event.key);
  else return;
  event.preventDefault();
});

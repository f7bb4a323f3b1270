// Entry point: loads the components, binds the buttons and playback controls, and displays the first frame.

import { commands, isCommandEnabled } from "./commands.js";
import { getElement, showNotification } from "./dom.js";
import "./gestures.js";
import "./keyboard.js";
import { seekToFrame } from "./player.js";
import { refreshStatus } from "./polling.js";
import { getClickRevision } from "./revisions.js";
import "./save-status.js";
import "./session.js";
import "./stage.js";
import { addStateListener, state, video } from "./state.js";
import "./timeline.js";
import "./track-list.js";

const buttons = Object.fromEntries(
  [...document.querySelectorAll("[data-command]")].map((button) => [button.dataset.command, button]),
);
const frameInput = getElement("frame-index");

function formatTimestamp(seconds) {
  const milliseconds = Math.round(seconds * 1000);
  return `${Math.floor(milliseconds / 60000)}:${((milliseconds % 60000) / 1000).toFixed(3).padStart(6, "0")}`;
}

function renderControls() {
  for (const [name, button] of Object.entries(buttons)) button.disabled = !isCommandEnabled(commands[name]);
  buttons.togglePlayback.textContent = state.isPlaying ? "Pause" : "Play";
  buttons.startNewTrack.ariaPressed = state.selectedTrackId === null;
  buttons.toggleOutlines.ariaPressed = state.status.hasMasks && state.areOutlinesShown;
  buttons.retryFill.hidden = !state.status.error;
  if (document.activeElement !== frameInput) frameInput.value = state.frame;
  getElement("timestamp").textContent = `of ${video.length - 1} · ${formatTimestamp(state.time)}`;
}

document.title = `${video.name} – mstrack`;
getElement("video-info").textContent =
  `${video.name} · ${video.width} × ${video.height} · ${+video.fps.toFixed(2)} fps`;
frameInput.max = video.length - 1;
frameInput.onchange = () => seekToFrame(frameInput.valueAsNumber || 0);
frameInput.onkeydown = ({ key }) => {
  if (key === "Escape") frameInput.value = state.frame;
};
for (const [name, button] of Object.entries(buttons)) {
  const { keys, run } = commands[name];
  button.title = [button.ariaLabel, keys[0]].filter(Boolean).join(": ");
  button.onclick = (event) => run(getClickRevision(event));
}
addEventListener("mousedown", (event) => {
  if (!event.target.matches("button")) return;
  event.preventDefault(); // a focused button would consume the Space key
  document.activeElement.blur();
});
for (const control of ["export-format", "export-images", "playback-speed"].map(getElement)) {
  control.addEventListener("change", () => control.matches(":hover") && control.blur());
}
addEventListener("unhandledrejection", (event) => showNotification(event.reason.message));
addStateListener(renderControls);
await Promise.all([seekToFrame(state.frame), refreshStatus()]);

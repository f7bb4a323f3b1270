// Dispatches keyboard shortcuts, and lists them in the sidebar.

import { commands, isCommandEnabled } from "./commands.js";
import { createElement, getElement } from "./dom.js";
import { getDisplayedRevision } from "./revisions.js";
import { addStateListener } from "./state.js";

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const POINTER_GESTURES = [
  ["Ctrl+click", "Find an object's box"],
  ["Click again", "Select the box underneath"],
  ["Wheel", "Zoom"],
  ["Right drag", "Pan"],
  ["Shift+drag", "Draw over a box"],
  ["Ctrl+wheel", "Zoom the timeline"],
];

function formatShortcut({ key, ctrlKey, metaKey, shiftKey }) {
  const name = KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  const isShiftIgnored = "+=-".includes(key); // some keyboard layouts need Shift for these
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shiftKey && !isShiftIgnored ? "Shift+" : ""}${name}`;
}

/** Returns whether the focused control handles `key` itself. Only text fields consume letters. */
function isKeyConsumed({ target, key }) {
  if (target.matches("button")) return key === " ";
  return target.matches("input, select") && (target.type === "text" || !/^[a-z]$/i.test(key));
}

function dispatchShortcut(event) {
  if (event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  if (isKeyConsumed(event)) {
    if (event.key === "Enter" || event.key === "Escape") event.target.blur();
    return;
  }
  const command = Object.values(commands).find(({ keys }) => keys.includes(formatShortcut(event)));
  if (!command) return;
  event.preventDefault();
  if (event.target.matches("input, select")) event.target.blur();
  if (isCommandEnabled(command)) command.run(getDisplayedRevision());
}

function renderShortcutList() {
  const list = getElement("shortcuts");
  const appendLine = (key, help) => list.append(createElement("dt", {}, key), createElement("dd", {}, help));
  for (const command of Object.values(commands).filter(({ keys }) => keys.length)) {
    const key = createElement("kbd", {}, command.keys[0]);
    addStateListener(() => key.classList.toggle("disabled", !isCommandEnabled(command)));
    if (command.help) appendLine(key, command.help);
    else list.lastChild.previousSibling.append(key);
  }
  for (const [gesture, help] of POINTER_GESTURES) appendLine(createElement("kbd", {}, gesture), help);
}

addEventListener("keydown", dispatchShortcut);
renderShortcutList();

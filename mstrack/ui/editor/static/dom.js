// DOM helpers: elements, notifications, dialogs and pointer drags.

const NOTIFICATION_DURATION_MS = 6000;
let notificationTimer;

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createSvgElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Shows `text` over the stage for NOTIFICATION_DURATION_MS. `severity` is "warning" or "info". */
export function showNotification(text, severity = "warning") {
  const notification = getElement("notification");
  Object.assign(notification, { textContent: text, className: severity, hidden: false });
  clearTimeout(notificationTimer);
  notificationTimer = setTimeout(() => (notification.hidden = true), NOTIFICATION_DURATION_MS);
}

/** Opens the modal `dialog`. Resolves to true if the user presses its button with the value "confirm". */
export function showDialog(dialog) {
  dialog.showModal();
  // Not `close`, which fires in a later task: it would answer a dialog that has been opened again meanwhile.
  return new Promise((resolve) => {
    dialog.onsubmit = (event) => resolve(event.submitter?.value === "confirm");
    dialog.oncancel = () => resolve(false);
  });
}

/** Resolves to true if the user presses the button labeled `confirmLabel`. */
export function requestConfirmation(question, explanation, confirmLabel) {
  getElement("confirmation-question").textContent = question;
  getElement("confirmation-explanation").textContent = explanation;
  getElement("confirm-button").textContent = confirmLabel;
  return showDialog(getElement("confirmation"));
}

/** Calls `onMove` for each move of `downEvent`'s pointer, then `onEnd`: with false if Escape or the system cancels. */
export function captureDrag(target, downEvent, onMove, onEnd) {
  const controller = new AbortController();
  const options = { signal: controller.signal };
  const endDrag = ({ type }) => {
    controller.abort();
    onEnd(type === "pointerup");
  };
  target.setPointerCapture(downEvent.pointerId);
  target.addEventListener("pointermove", onMove, options);
  target.addEventListener("pointerup", endDrag, options);
  target.addEventListener("pointercancel", endDrag, options);
  const onKeyDown = (event) => {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    endDrag(event);
  };
  addEventListener("keydown", onKeyDown, { ...options, capture: true });
}

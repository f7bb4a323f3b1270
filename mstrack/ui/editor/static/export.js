// Downloads an export and shows its warnings.

import { createElement, getElement } from "./dom.js";
import { waitForQueuedEdits } from "./edit-queue.js";
import { requestJson } from "./http.js";
import { addStateListener, state, updateState, video } from "./state.js";

function showWarnings(warnings) {
  getElement("export-warning-list").replaceChildren(...warnings.map((text) => createElement("li", {}, text)));
  getElement("export-warnings").hidden = warnings.length === 0;
}

export async function downloadExport() {
  const options = { format: getElement("export-format").value, images: getElement("export-images").checked };
  showWarnings([]);
  updateState({ isExporting: true });
  try {
    await waitForQueuedEdits();
    const { name, warnings } = await requestJson("exports", "POST", options);
    createElement("a", { href: `api/exports/${name}`, download: "" }).click();
    showWarnings(warnings);
  } finally {
    updateState({ isExporting: false });
  }
}

const createGroup = (label, names) => createElement("optgroup", { label }, ...names.map((name) => new Option(name)));
const maskGroup = createGroup("Masks", video.maskFormats);
getElement("export-format").append(createGroup("Boxes", video.boxFormats), maskGroup);
addStateListener(() => {
  if (maskGroup.disabled !== state.status.hasMasks) return; // any change would rebuild the open menu
  maskGroup.disabled = !state.status.hasMasks;
  maskGroup.label = maskGroup.disabled ? "Masks (O computes them)" : "Masks";
});
getElement("dismiss-warnings").onclick = () => showWarnings([]);

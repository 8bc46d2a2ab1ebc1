// The picture page: selects a box to search with, and highlights the boxes of a tag.

import { buildUrl, postData, runWithBusyButton } from "./api.js";

const RECT_ATTRIBUTES = ["x", "y", "width", "height"];

const boxLayer = document.getElementById("boxes");
const form = document.getElementById("detail");

// Returns the pointer's [x, y] in canvas coordinates, clamped to the picture.
function getCanvasPoint(event) {
  const { x, y, width, height } = boxLayer.viewBox.baseVal;
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(boxLayer.getScreenCTM().inverse());
  const clamp = (value, min, max) => Math.round(Math.min(Math.max(value, min), max));
  return [clamp(point.x, x, x + width), clamp(point.y, y, y + height)];
}

async function searchByBox(searchMode, box) {
  const { picture } = form.dataset;
  if (searchMode === "motif") {
    location.assign(buildUrl("", { motif: picture, box }));
    return;
  }
  const { example } = await postData(buildUrl("api/v1/embed", { picture, box }));
  location.assign(buildUrl("", { example }));
}

function initializeBoxSelection() {
  const selection = boxLayer.querySelector(".selection");
  const toggleButton = document.getElementById("draw");
  const fields = [...form.querySelectorAll("input")];
  let dragStart = null;

  function updateSelection() {
    RECT_ATTRIBUTES.forEach((name, index) => {
      selection.setAttribute(name, Math.max(0, fields[index].valueAsNumber || 0));
    });
  }

  toggleButton.addEventListener("click", () => {
    form.hidden = !form.hidden;
    boxLayer.classList.toggle("drawing", !form.hidden);
    toggleButton.ariaExpanded = !form.hidden;
  });
  boxLayer.addEventListener("pointerdown", (event) => {
    if (form.hidden) return;
    dragStart = getCanvasPoint(event);
    boxLayer.setPointerCapture(event.pointerId);
  });
  boxLayer.addEventListener("pointermove", (event) => {
    if (!dragStart) return;
    const point = getCanvasPoint(event);
    for (const axis of [0, 1]) {
      fields[axis].value = Math.min(dragStart[axis], point[axis]);
      fields[axis + 2].value = Math.max(1, Math.abs(dragStart[axis] - point[axis]));
    }
    updateSelection();
  });
  boxLayer.addEventListener("lostpointercapture", () => {
    dragStart = null;
  });
  form.addEventListener("input", updateSelection);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const box = fields.map((field) => field.valueAsNumber).join();
    runWithBusyButton(event.submitter, "Searching…", () => searchByBox(event.submitter.value, box));
  });
}

function highlightTagBoxes({ target }) {
  const { tag, box: coordinates } = target.closest("[data-tag]")?.dataset ?? {};
  for (const box of boxLayer.querySelectorAll("[data-tag]")) {
    const isSelected = !coordinates || box.dataset.box === coordinates;
    box.classList.toggle("highlighted", box.dataset.tag === tag && isSelected);
  }
}

if (boxLayer) {
  initializeBoxSelection();
  document.getElementById("show-boxes")?.addEventListener("change", ({ target }) => {
    boxLayer.classList.toggle("boxes-hidden", !target.checked);
  });
  const details = document.querySelector(".picture-details");
  details.addEventListener("pointerover", highlightTagBoxes);
  details.addEventListener("focusin", highlightTagBoxes);
}

// Searches by an uploaded image. The URL receives its vector or its hit IDs; the file is not stored.

import { buildUrl, postData, runWithBusyButton } from "./api.js";

const PREVIEW_HEIGHT_PIXELS = 128;
const MAX_MOTIF_HITS = 200;

const dialog = document.getElementById("upload");

async function createPreviewUrl(file) {
  const image = await createImageBitmap(file, { resizeHeight: PREVIEW_HEIGHT_PIXELS, resizeQuality: "high" });
  const canvas = document.createElement("canvas");
  canvas.width = image.width;
  canvas.height = image.height;
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas.toDataURL("image/jpeg");
}

async function storePreview(example, file) {
  try {
    sessionStorage.setItem(example, await createPreviewUrl(file));
  } catch {
    // The preview is optional: browsers cannot decode every format that the server reads.
  }
}

function showStoredPreview() {
  const container = document.getElementById("uploaded");
  if (!container) return;
  const previewUrl = sessionStorage.getItem(new URLSearchParams(location.search).get("example"));
  if (!previewUrl) return;
  container.firstElementChild.src = previewUrl;
  container.hidden = false;
}

async function searchByFile(form, searchMode) {
  const [file] = form.querySelector("input").files;
  const resultsUrl = new URL(form.dataset.searchUrl, location);
  if (searchMode === "motif") {
    const url = buildUrl(`api/v1/search/motif${resultsUrl.search}`, { limit: MAX_MOTIF_HITS });
    const { hits } = await postData(url, file);
    if (hits.length === 0) throw new Error("This motif is in none of the pictures.");
    resultsUrl.searchParams.set("pictures", hits.map((hit) => hit.id));
  } else {
    const { example } = await postData(buildUrl("api/v1/embed"), file);
    resultsUrl.searchParams.set("example", example);
    await storePreview(example, file);
  }
  location.assign(resultsUrl);
}

function openDialogWithFiles(event, files) {
  if (files.length === 0) return;
  event.preventDefault();
  dialog.querySelector("input").files = files;
  dialog.showModal();
  dialog.querySelector("button").focus();
}

function handleSubmit(event) {
  const { target: form, submitter: button } = event;
  // The Cancel button has no value.
  if (!button.value) return;
  event.preventDefault();
  const warning = form.querySelector(".warning");
  warning.textContent = "";
  runWithBusyButton(button, "Searching…", async () => {
    try {
      await searchByFile(form, button.value);
    } catch (error) {
      warning.textContent = error.message;
    }
  });
}

if (dialog) {
  dialog.addEventListener("submit", handleSubmit);
  addEventListener("dragover", (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
  addEventListener("drop", (event) => openDialogWithFiles(event, event.dataTransfer.files));
  addEventListener("paste", (event) => openDialogWithFiles(event, event.clipboardData.files));
}
showStoredPreview();

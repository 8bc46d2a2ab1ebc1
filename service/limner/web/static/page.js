// Behaviour shared by all pages: forms, fragments, copy buttons, dialogs and thumbnail fallback.

import "./forms.js";
import "./fragments.js";
import "./label-search.js";

const COPIED_LABEL_MILLISECONDS = 2000;

async function copyToClipboard(button) {
  const text = button.dataset.copy;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // The Clipboard API is unavailable over plain HTTP.
    prompt("Copy this address:", text);
    return;
  }
  button.dataset.originalText ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => {
    button.textContent = button.dataset.originalText;
  }, COPIED_LABEL_MILLISECONDS);
}

// A thumbnail can redirect to an image server that this browser cannot reach.
// `at_hand` disables the redirect, so the server returns its smaller cached copy.
function loadCachedThumbnail(image) {
  const url = new URL(image.src);
  if (!url.pathname.includes("/iiif/thumbnails/")) return;
  if (url.searchParams.has("at_hand")) {
    image.classList.add("missing");
    return;
  }
  url.searchParams.set("at_hand", "true");
  image.removeAttribute("srcset");
  image.src = url;
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.copy) copyToClipboard(target);
  if (target.dataset.openDialog) document.getElementById(target.dataset.openDialog).showModal();
  if (target.matches("#error-banner button")) target.parentElement.hidden = true;
  for (const menu of document.querySelectorAll("details.menu")) {
    if (!menu.contains(target)) menu.open = false;
  }
});

// Error events do not bubble, so listen in the capture phase.
document.addEventListener(
  "error",
  ({ target }) => {
    if (target.src) loadCachedThumbnail(target);
  },
  { capture: true },
);
// These images failed before this module ran.
for (const image of document.images) {
  if (image.currentSrc && image.complete && !image.naturalWidth) loadCachedThumbnail(image);
}

const narrowViewport = matchMedia("(max-width: 50rem)");

function updateCollapsibleSections() {
  for (const section of document.querySelectorAll("[data-closed-when-narrow]")) {
    section.open = !narrowViewport.matches;
  }
}

narrowViewport.addEventListener("change", updateCollapsibleSections);
updateCollapsibleSections();

// Fills a <select> or <datalist> with the labels that match an input. Attributes of the input:
//   data-label-options  the id of the element to fill
//   data-plugin         search only this plugin's labels
//   data-excluded-tag   a tag to leave out

import { buildUrl, sendRequest, showError } from "./api.js";

const DEBOUNCE_MILLISECONDS = 150;
const OPTION_COUNT = 50;

let debounceTimer;

async function loadOptions(input) {
  const { labelOptions, plugin = "", excludedTag } = input.dataset;
  const text = input.value;
  const response = await sendRequest(buildUrl("api/v1/labels", { q: text, plugin, limit: OPTION_COUNT }));
  const labels = (await response.json()).items.filter((label) => label.tag !== excludedTag);
  // A later request supersedes this one.
  if (input.value !== text) return;
  document.getElementById(labelOptions).replaceChildren(...labels.map((label) => new Option(label.name, label.tag)));
}

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.labelOptions) return;
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(() => loadOptions(target).catch(showError), DEBOUNCE_MILLISECONDS);
});

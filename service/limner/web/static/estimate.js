// Requests and renders the job estimate (dry run) on the start page.

import { buildUrl, postData, runWithBusyButton } from "./api.js";
import { readFormFields } from "./forms.js";

const DURATION_UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const SIZE_UNITS = [["gigabyte", 1e9], ["megabyte", 1e6], ["kilobyte", 1e3]];
const MAX_LISTED_PROBLEMS = 10;

const form = document.getElementById("new-job");

function createElement(tagName, className, ...children) {
  const element = document.createElement(tagName);
  element.className = className;
  element.append(...children);
  return element;
}

// Uses the largest of `units` that fits into `amount` at least twice.
function formatQuantity(amount, units) {
  const [unit, unitSize] = units.find(([, size]) => amount >= 2 * size) ?? units.at(-1);
  return Math.ceil(amount / unitSize).toLocaleString("en", { style: "unit", unit });
}

function renderStatistics(estimate, imageCount) {
  const statistics = {
    manifests: estimate.manifests.toLocaleString("en"),
    images: imageCount.toLocaleString("en"),
    "time, about": formatQuantity(estimate.seconds, DURATION_UNITS),
    "disk, about": formatQuantity(estimate.store_bytes + estimate.cache_bytes, SIZE_UNITS),
  };
  const cells = Object.entries(statistics).map(([name, value]) =>
    createElement("div", "", createElement("dt", "", name), createElement("dd", "", value)),
  );
  const notes = [`The time is bound by ${estimate.bound_by}, and assumes the default plugins.`, ...estimate.notes];
  return [createElement("dl", "stats", ...cells), ...notes.map((note) => createElement("p", "muted", note))];
}

function renderEstimate(estimate) {
  const imageCount = Object.values(estimate.images).reduce((sum, count) => sum + count, 0);
  const warnings = estimate.problems.slice(0, MAX_LISTED_PROBLEMS).map((problem) => problem.cause);
  if (!estimate.complete) {
    warnings.unshift("The estimate reached its time limit, so it covers only the manifests read until then.");
  }
  if (imageCount === 0 && warnings.length === 0) warnings.push("There is no image here.");
  const elements = imageCount > 0 ? renderStatistics(estimate, imageCount) : [];
  return [...elements, ...warnings.map((warning) => createElement("p", "warning", warning))];
}

document.getElementById("estimate").addEventListener("click", ({ target: button }) => {
  if (!form.reportValidity()) return;
  runWithBusyButton(button, "Counting…", async () => {
    const estimate = await postData(buildUrl("api/v1/jobs/estimate"), readFormFields(form));
    document.getElementById("estimate-result").replaceChildren(...renderEstimate(estimate));
  });
});

// The Sources page: the schedule dialog, and removal after a dry run.

import { enqueueWrite, runWithBusyButton, sendData } from "./api.js";

const dialog = document.getElementById("schedule-dialog");
const form = dialog.querySelector("form");
const errorMessage = form.querySelector("[role=alert]");

function describeRemoval({ sources, manifests, canvases, kept_manifests, undone_rules, cancelled_jobs }) {
  const format = (count) => count.toLocaleString("en");
  const lines = [`Remove ${sources[0]}?`, "", `Manifests to withdraw: ${format(manifests)}. Canvases: ${format(canvases)}.`];
  if (kept_manifests) lines.push(`Manifests that stay, because another source lists them: ${format(kept_manifests)}.`);
  if (undone_rules.length) lines.push("Its publish rule will be undone, also for the manifests that stay.");
  if (cancelled_jobs.length) lines.push("The job that reads it will be cancelled.");
  lines.push("Results, reviews and take-downs are kept. Enriching it again restores it.");
  return lines.join("\n");
}

async function removeSource({ sourceUrl }) {
  const removal = await sendData("DELETE", `${sourceUrl}?dry_run=true`);
  if (!confirm(describeRemoval(removal))) return;
  await enqueueWrite(() => sendData("DELETE", sourceUrl));
  location.reload();
}

function openScheduleDialog({ source, sourceUrl }, schedule) {
  form.dataset.scheduleUrl = `${sourceUrl}/schedule`;
  form.querySelector(".address").textContent = source;
  form.elements.every.value = schedule.every ?? "";
  form.elements.cron.value = schedule.cron ?? "";
  form.elements.time_zone.value = schedule.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  form.querySelector("[value=DELETE]").hidden = !(schedule.every || schedule.cron);
  errorMessage.textContent = "";
  dialog.showModal();
}

function readSchedule() {
  const [every, cron, timeZone] = ["every", "cron", "time_zone"].map((name) => form.elements[name].value.trim() || null);
  return { every, cron, time_zone: cron && timeZone };
}

document.addEventListener("click", ({ target }) => {
  const source = target.closest("[data-source-url]")?.dataset;
  if (target.dataset.action === "remove") runWithBusyButton(target, null, () => removeSource(source));
  if (target.dataset.action === "schedule") openScheduleDialog(source, JSON.parse(target.dataset.schedule));
});

form.addEventListener("submit", async (event) => {
  const method = event.submitter.value;
  if (!method) return;
  event.preventDefault();
  try {
    await enqueueWrite(() => sendData(method, form.dataset.scheduleUrl, method === "PUT" ? readSchedule() : {}));
    location.reload();
  } catch (error) {
    // The page's error banner would lie behind the dialog.
    errorMessage.textContent = error.message.replaceAll("`", "");
  }
});

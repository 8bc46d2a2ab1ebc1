// Submits forms to the JSON API. Attributes of the form:
//   data-post-url      the API route
//   data-body          constant JSON fields; the submit button can add its own
//   data-confirm       a question to confirm first; the submit button can override it
//   data-dry-run       add the result of a dry run to that question
//   data-busy-text     the button's label during the request
//   data-repeat-while  a response field: repeat the request while it is truthy
//   data-redirect      the next URL, with {field} placeholders for the response; default: reload

import { enqueueWrite, postData, runWithBusyButton } from "./api.js";
import { confirmImpact } from "./impact.js";

export function readFormFields(form) {
  const fields = JSON.parse(form.dataset.body ?? "{}");
  for (const field of form.querySelectorAll("[name]")) {
    const { name, value, type, checked, dataset } = field;
    if (type === "checkbox" && field.hasAttribute("value")) {
      fields[name] ??= [];
      if (checked) fields[name].push(value);
    } else if (type === "checkbox") {
      fields[name] = checked;
    } else if ("lines" in dataset) {
      fields[name] = value.split("\n").map((line) => line.trim()).filter(Boolean);
    } else if (type === "number" || "number" in dataset) {
      fields[name] = Number(value);
    } else {
      fields[name] = value;
    }
  }
  return fields;
}

function fillPlaceholders(template, values) {
  return template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

async function confirmSubmission(form, button, body) {
  const question = button.dataset.confirm ?? form.dataset.confirm;
  if (!question) return true;
  if ("dryRun" in form.dataset) return confirmImpact(question, form.dataset.postUrl, body);
  return confirm(question);
}

async function submitForm(form, button) {
  const { postUrl, redirect, repeatWhile } = form.dataset;
  const body = { ...readFormFields(form), ...JSON.parse(button.dataset.body ?? "{}") };
  if (!(await confirmSubmission(form, button, body))) return;
  let result;
  do {
    result = await enqueueWrite(() => postData(postUrl, body));
  } while (repeatWhile && result[repeatWhile]);
  if (redirect) location.assign(fillPlaceholders(redirect, result));
  else location.reload();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.postUrl) return;
  event.preventDefault();
  const button = event.submitter ?? form.querySelector("button");
  runWithBusyButton(button, form.dataset.busyText, () => submitForm(form, button));
});

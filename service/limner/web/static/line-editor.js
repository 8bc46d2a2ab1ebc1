// The picture page: lets a reviewer correct, accept or reject single lines of the page's text.

import { buildUrl, enqueueWrite, postData, runWithBusyButton, sendRequest } from "./api.js";

const RECT_ATTRIBUTES = ["x", "y", "width", "height"];

const editor = document.getElementById("line-editor");
const { picture, plugin } = editor.dataset;
const startButton = document.getElementById("correct-lines");
const list = editor.querySelector("ol");
const form = editor.querySelector("form");
const field = form.elements.text;
const preview = form.querySelector("svg");
const status = editor.querySelector("[role=status]");
const undoButton = editor.querySelector("[data-undo]");
const reviewIds = [];
let selectedLine = null;

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createLineItem(line) {
  const button = createElement("button", { type: "button", dir: "auto" }, line.value);
  button.addEventListener("click", () => selectLine(line));
  const item = createElement("li", { className: line.review ?? "" }, button);
  const state = line.review ?? (line.published ? null : "not published");
  if (state) item.append(createElement("span", { className: "badge" }, state));
  item.dataset.line = line.line;
  return item;
}

async function loadLines() {
  const response = await sendRequest(buildUrl("api/v1/reviews/texts", { picture }));
  const lines = (await response.json()).items.filter((line) => line.plugin === plugin);
  const { scrollTop } = list;
  list.replaceChildren(...lines.map(createLineItem));
  list.scrollTop = scrollTop;
  return lines;
}

function getLineButton(line) {
  return list.querySelector(`[data-line="${line.line}"] button`);
}

function selectLine(line, text = line.value) {
  selectedLine = line;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  getLineButton(line).ariaCurrent = "true";
  form.hidden = false;
  form.querySelector("label span").textContent = `Line ${line.line}`;
  field.value = text;
  field.focus();
  showBox(line.box);
}

function showBox(box) {
  const selection = document.querySelector("#boxes .selection");
  RECT_ATTRIBUTES.forEach((name, index) => selection?.setAttribute(name, box?.[index] ?? 0));
  preview?.toggleAttribute("hidden", !box);
  if (!box) return;
  const [x, y, width, height] = box;
  const margin = Math.min(width, height) / 3;
  preview?.setAttribute("viewBox", [x - margin, y - margin, width + 2 * margin, height + 2 * margin].join(" "));
}

async function showResult(message) {
  form.hidden = true;
  await loadLines();
  status.textContent = message;
  undoButton.hidden = reviewIds.length === 0;
  getLineButton(selectedLine)?.focus();
}

async function submitDecision(isRejection) {
  const { line, value } = selectedLine;
  const text = field.value;
  const decision = isRejection ? { action: "reject" } : text === value ? { action: "accept" } : { action: "edit", text };
  // With `replaces`, the server refuses a decision on a line that has changed meanwhile.
  const body = { ...decision, tag: `${plugin}:text`, pictures: [picture], line, replaces: value };
  try {
    reviewIds.push((await enqueueWrite(() => postData(buildUrl("api/v1/reviews"), body))).id);
  } catch (error) {
    if (error.status !== 409) throw error;
    const currentLine = (await loadLines()).find((item) => item.line === line);
    if (currentLine) selectLine(currentLine, text);
    throw new Error(`Nothing was saved, because line ${line} was changed meanwhile. The list now shows its present text.`);
  }
  await showResult(`Line ${line} is ${isRejection ? "rejected" : "saved"}.`);
}

startButton.addEventListener("click", () => runWithBusyButton(startButton, "Loading…", async () => {
  await loadLines();
  document.getElementById("page-lines").hidden = true;
  editor.hidden = false;
  list.querySelector("button")?.focus();
}));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  runWithBusyButton(event.submitter, null, () => submitDecision(event.submitter.value === "reject"));
});

undoButton.addEventListener("click", () => runWithBusyButton(undoButton, null, async () => {
  await enqueueWrite(() => postData(buildUrl(`api/v1/reviews/${reviewIds.at(-1)}/undo`)));
  reviewIds.pop();
  await showResult("The last decision is undone.");
}));

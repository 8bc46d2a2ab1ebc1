// Shows the tags of an audit one at a time. A decision advances at once, and is saved in the
// background. Images of the next tags are preloaded.

import { buildUrl, enqueueWrite, postData, showError } from "./api.js";

const LEASED_ITEM_COUNT = 6;
const IMAGE_PIXELS = 1000;

const { plugin, source } = document.getElementById("audit").dataset;
const image = document.getElementById("audit-image");
const undoButton = document.querySelector("[data-action=undo]");
// It survives a reload, so that this tab gets its own leases back.
sessionStorage.auditClient ??= crypto.getRandomValues(new Uint32Array(2)).join("-");

// The undecided items of this tab. The first is on the screen.
let items = [];
// Entries are {item, reviewId}. `reviewId` is set once the server has stored the decision.
const undoStack = [];
const postponedKeys = new Set();
let progress = { sample: 0, to_review: 0 };
let displayedKey = null;

function getKey(item) {
  return `${item.tag} ${item.picture.id}`;
}

function getImageUrl(item) {
  return buildUrl(`iiif/thumbnails/${item.picture.id}.jpg`, { size: IMAGE_PIXELS });
}

function listUnsavedKeys() {
  return undoStack.filter((entry) => !entry.reviewId).map((entry) => getKey(entry.item));
}

function renderItem(item) {
  const note = document.getElementById("label-note");
  document.getElementById("label-name").textContent = item?.name ?? "…";
  note.textContent = item?.note ?? "";
  note.lang = item?.note_language ?? "";
  note.hidden = !item?.note;
  // Otherwise the previous picture would stay under the new question until this one has loaded.
  image.classList.add("loading");
  image.classList.remove("missing");
  if (!item) return;
  image.src = getImageUrl(item);
  document.getElementById("picture-link").href = buildUrl(`pictures/${item.picture.id}`);
}

function renderPage() {
  const key = items[0] ? getKey(items[0]) : null;
  if (key !== displayedKey) renderItem(items[0]);
  displayedKey = key;
  const reviewedCount = progress.sample - progress.to_review;
  Object.assign(document.getElementById("audit-progress"), { max: progress.sample || 1, value: reviewedCount });
  document.getElementById("save-status").textContent =
    listUnsavedKeys().length > 0 ? "Saving…" : `${reviewedCount} of ${progress.sample} reviewed`;
  undoButton.disabled = undoStack.length === 0;
}

// Must run in the write queue, so that the response reflects every earlier decision.
async function leaseItems() {
  progress = await postData(buildUrl(`api/v1/audits/${plugin}/next`), {
    source,
    client: sessionStorage.auditClient,
    limit: LEASED_ITEM_COUNT + postponedKeys.size,
  });
  // The item on the screen is never replaced, since a key press may be under way.
  const displayedItems = items.slice(0, 1);
  const excludedKeys = new Set([...displayedItems.map(getKey), ...listUnsavedKeys()]);
  const leasedItems = progress.items.filter((item) => !excludedKeys.has(getKey(item)));
  const isPostponed = (item) => postponedKeys.has(getKey(item));
  items = [...displayedItems, ...leasedItems.toSorted((a, b) => isPostponed(a) - isPostponed(b))];
  for (const item of leasedItems) new Image().src = getImageUrl(item);
}

async function synchronize(write = () => {}) {
  renderPage();
  await enqueueWrite(async () => {
    await write();
    await leaseItems();
  }).catch(showError);
  renderPage();
  const isFinished = "items" in progress && progress.to_review === 0 && listUnsavedKeys().length === 0;
  if (isFinished) location.replace(document.getElementById("report-link").href);
}

function decideItem(isAccepted) {
  // Nobody can judge a picture that is not on the screen yet.
  if (!items[0] || image.classList.contains("loading")) return;
  const entry = { item: items.shift() };
  const { accept_action: acceptAction, tag, picture } = entry.item;
  const body = { action: isAccepted ? acceptAction : "reject", tag, pictures: [picture.id] };
  undoStack.push(entry);
  postponedKeys.delete(getKey(entry.item));
  synchronize(async () => {
    try {
      entry.reviewId = (await postData(buildUrl("api/v1/reviews"), body)).id;
    } catch (error) {
      undoStack.splice(undoStack.indexOf(entry), 1);
      // A picture that was taken down has left the sample.
      if (error.status !== 404) items.push(entry.item);
      showError(new Error(`A decision was not saved. ${error.message}`));
    }
  });
}

function postponeItem() {
  if (!items[0]) return;
  const item = items.shift();
  postponedKeys.add(getKey(item));
  if (items.length > 0) items.push(item);
  synchronize();
}

function undoLastDecision() {
  // Decisions made while this request is queued must not be the ones that it undoes.
  const candidates = [...undoStack];
  synchronize(async () => {
    const entry = candidates.findLast((candidate) => undoStack.includes(candidate));
    if (!entry) return;
    await postData(buildUrl(`api/v1/reviews/${entry.reviewId}/undo`));
    undoStack.splice(undoStack.indexOf(entry), 1);
    items.unshift(entry.item);
  });
}

const BUTTON_HANDLERS = {
  yes: () => decideItem(true),
  no: () => decideItem(false),
  later: postponeItem,
  undo: undoLastDecision,
};

const KEY_HANDLERS = {
  y: BUTTON_HANDLERS.yes,
  n: BUTTON_HANDLERS.no,
  s: postponeItem,
  u: undoLastDecision,
  o: () => document.getElementById("picture-link").click(),
};

document.addEventListener("keydown", (event) => {
  // A held key must not decide a series of tags.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  KEY_HANDLERS[event.key.toLowerCase()]?.();
});

document.addEventListener("click", ({ target }) => BUTTON_HANDLERS[target.dataset.action]?.());

// page.js marks an image as missing when its fallback has failed too. It can then be opened instead.
image.addEventListener("load", () => image.classList.remove("loading"));
image.addEventListener("error", () => {
  if (image.classList.contains("missing")) image.classList.remove("loading");
});

synchronize();

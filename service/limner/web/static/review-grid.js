// The keyboard-driven grid of review cards. Updates are optimistic: a card shows its verdict
// immediately, and is reverted if the request fails.

import { buildUrl, enqueueWrite, postData, showError } from "./api.js";
import { appendNextPage, loadFragment } from "./fragments.js";
import { confirmImpact } from "./impact.js";

const PREFETCH_CARD_COUNT = 12;
const RELOAD_DEBOUNCE_MILLISECONDS = 500;
const MIN_VISIBLE_RATIO = 0.7;
const LIGHTBOX_IMAGE_PIXELS = 1400;
const VERDICT_LABELS = { yes: "Yes", no: "No", "": "" };

const saveStatus = document.getElementById("save-status");
const undoButton = document.querySelector("[data-action=undo]");

// Entries are {cards, previousStates, reviewId}. `reviewId` is set once the server has stored it.
const undoStack = [];
const initializedCards = new WeakSet();
const viewedCards = new WeakSet();
const editedCards = new WeakSet();
let reloadTimer;

function listCards() {
  return [...document.querySelectorAll(".card")];
}

function getCardState(card) {
  return { verdict: card.dataset.verdict, label: card.querySelector(".verdict").textContent };
}

function setCardState(card, { verdict, label = VERDICT_LABELS[verdict] }) {
  card.dataset.verdict = verdict;
  card.querySelector(".verdict").textContent = label;
}

function focusCard(card) {
  if (!card) return;
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

function reloadDependentFragments() {
  for (const container of document.querySelectorAll("[data-reload-on-review]")) {
    loadFragment(container).catch(showError);
  }
}

function updateSaveStatus() {
  const isSaving = undoStack.some((entry) => !entry.reviewId);
  const cardCount = undoStack.reduce((sum, entry) => sum + entry.cards.length, 0);
  saveStatus.textContent = isSaving ? "Saving…" : `${cardCount} saved`;
  undoButton.disabled = undoStack.length === 0;
  clearTimeout(reloadTimer);
  reloadTimer = setTimeout(reloadDependentFragments, RELOAD_DEBOUNCE_MILLISECONDS);
}

// `cards` share one tag. `overrides` replaces fields of the request, and `label` the verdict's text.
async function submitDecision(cards, verdict, { overrides = {}, label } = {}) {
  if (cards.length === 0) return;
  const entry = { cards, previousStates: cards.map(getCardState) };
  const { tag, acceptAction } = cards[0].dataset;
  const body = {
    action: verdict === "yes" ? acceptAction : "reject",
    tag,
    pictures: cards.map((card) => card.dataset.picture),
    ...overrides,
  };
  undoStack.push(entry);
  for (const card of cards) setCardState(card, { verdict, label });
  focusNextUndecidedCard(cards.at(-1));
  updateSaveStatus();
  await enqueueWrite(async () => {
    try {
      const review = await postData(buildUrl("api/v1/reviews"), body);
      entry.reviewId = review.id;
    } catch (error) {
      revertEntry(entry);
      showError(new Error(`A decision was not saved, and its picture is undecided again. ${error.message}`));
    }
  });
  updateSaveStatus();
}

// Removes `entry` from the undo stack and restores its cards. If a later entry covers a card, it
// inherits the previous state instead, so that undoing it cannot restore the removed verdict.
function revertEntry(entry) {
  const entryIndex = undoStack.indexOf(entry);
  undoStack.splice(entryIndex, 1);
  const laterEntries = undoStack.slice(entryIndex);
  entry.cards.forEach((card, cardIndex) => {
    const previousState = entry.previousStates[cardIndex];
    const nextEntry = laterEntries.find((laterEntry) => laterEntry.cards.includes(card));
    if (nextEntry) nextEntry.previousStates[nextEntry.cards.indexOf(card)] = previousState;
    else setCardState(card, previousState);
  });
}

function focusNextUndecidedCard(currentCard) {
  const cards = listCards();
  const followingCards = cards.slice(cards.indexOf(currentCard) + 1);
  focusCard(followingCards.find((card) => !card.dataset.verdict) ?? currentCard);
  const nextPageLink = document.querySelector("[data-queue] ~ [data-next-page]");
  if (nextPageLink && followingCards.length < PREFETCH_CARD_COUNT) appendNextPage(nextPageLink);
}

async function undoLastDecision() {
  // Decisions made while this request is queued must not be the ones that it undoes.
  const candidates = [...undoStack];
  await enqueueWrite(async () => {
    const entry = candidates.findLast((candidate) => undoStack.includes(candidate));
    if (!entry) return;
    await postData(buildUrl(`api/v1/reviews/${entry.reviewId}/undo`));
    revertEntry(entry);
    focusCard(entry.cards[0]);
  }).catch(showError);
  updateSaveStatus();
}

function acceptCard(card) {
  const caption = card.querySelector("textarea");
  if (caption && caption.value !== caption.defaultValue) editedCards.add(card);
  const overrides = editedCards.has(card) ? { action: "edit", text: caption.value } : {};
  submitDecision([card], "yes", { overrides });
}

function rejectCard(card) {
  submitDecision([card], "no");
}

// Applies only to cards whose image has loaded and has been in the viewport.
function decideRemainingCards(verdict) {
  const undecidedCards = listCards().filter(
    (card) => !card.dataset.verdict && viewedCards.has(card) && card.querySelector("img").naturalWidth,
  );
  for (const cards of Map.groupBy(undecidedCards, (card) => card.dataset.tag).values()) {
    submitDecision(cards, verdict);
  }
}

function openRelabelDialog(card) {
  const dialog = document.getElementById("relabel");
  if (!dialog) return;
  const select = dialog.querySelector("select");
  dialog.returnValue = "";
  dialog.querySelector("form").reset();
  select.value = "";
  dialog.onclose = () => {
    if (!dialog.returnValue) return;
    const overrides = { action: "replace", replacement: select.value };
    submitDecision([card], "no", { overrides, label: select.selectedOptions[0].text });
  };
  dialog.showModal();
}

async function takeDownPicture(card) {
  if (!card.closest("[data-can-take-down]")) return;
  const url = buildUrl("api/v1/forget");
  const body = { targets: [card.dataset.picture] };
  const question = "Take this picture down? Its tags, vectors and cached images are erased.";
  await enqueueWrite(async () => {
    if (!(await confirmImpact(question, url, body))) return;
    await postData(url, body);
    focusNextUndecidedCard(card);
    card.remove();
  }).catch(showError);
}

function openLightbox(card) {
  const lightbox = document.getElementById("lightbox");
  const image = lightbox.firstElementChild;
  image.src = buildUrl(`iiif/thumbnails/${card.dataset.picture}.jpg`, { size: LIGHTBOX_IMAGE_PIXELS });
  lightbox.onclick = () => lightbox.close();
  lightbox.onkeydown = (event) => {
    if (event.key !== " ") return;
    event.preventDefault();
    lightbox.close();
  };
  lightbox.onclose = () => image.removeAttribute("src");
  lightbox.showModal();
}

function moveFocus(card, columnOffset, rowOffset) {
  const cards = listCards();
  const columnCount = cards.filter((other) => other.offsetTop === cards[0].offsetTop).length;
  focusCard(cards[cards.indexOf(card) + columnOffset + rowOffset * columnCount]);
}

const KEY_HANDLERS = {
  arrowleft: (card) => moveFocus(card, -1, 0),
  arrowright: (card) => moveFocus(card, 1, 0),
  arrowup: (card) => moveFocus(card, 0, -1),
  arrowdown: (card) => moveFocus(card, 0, 1),
  y: acceptCard,
  n: rejectCard,
  l: openRelabelDialog,
  t: takeDownPicture,
  u: undoLastDecision,
  e: (card) => card.querySelector("textarea")?.focus(),
  " ": openLightbox,
  enter: (card) => open(card.querySelector("a").href),
};

const BUTTON_HANDLERS = {
  yes: acceptCard,
  no: rejectCard,
  undo: undoLastDecision,
  "rest-yes": () => decideRemainingCards("yes"),
  "rest-no": () => decideRemainingCards("no"),
};

function findKeyHandler(event) {
  const key = event.key.toLowerCase();
  const hasCommandModifier = event.ctrlKey || event.metaKey;
  if (event.target.matches("textarea")) {
    if (key === "escape") return focusCard;
    return hasCommandModifier && key === "enter" ? acceptCard : null;
  }
  if (hasCommandModifier) return key === "z" ? undoLastDecision : null;
  return event.altKey ? null : KEY_HANDLERS[key];
}

document.addEventListener("keydown", (event) => {
  const card = event.target.closest(".card");
  const handler = card && findKeyHandler(event);
  if (!handler) return;
  event.preventDefault();
  // Auto-repeat only moves the focus, so that a held key cannot decide a whole page.
  if (!event.repeat || event.key.startsWith("Arrow")) handler(card);
});

document.addEventListener("click", ({ target }) => {
  const card = target.closest(".card");
  if (target.dataset.action) BUTTON_HANDLERS[target.dataset.action](card);
  else if (card && target.matches("img")) openLightbox(card);
});

// Roving tabindex: the grid has one tab stop, the card that was focused last.
document.addEventListener("focusin", ({ target }) => {
  const focusedCard = target.closest(".card");
  if (!focusedCard) return;
  for (const card of listCards()) card.tabIndex = card === focusedCard ? 0 : -1;
});

// Editing a caption clears the card's verdict, because the new text is not stored until accepted.
document.addEventListener("input", ({ target }) => {
  const card = target.closest(".card");
  if (card) setCardState(card, { verdict: "" });
});

addEventListener("beforeunload", (event) => {
  const undecidedCaptions = [...document.querySelectorAll(".card[data-verdict=''] textarea")];
  if (undecidedCaptions.some((caption) => caption.value !== caption.defaultValue)) event.preventDefault();
});

const visibilityObserver = new IntersectionObserver(
  (entries) => {
    for (const entry of entries) {
      if (entry.intersectionRatio >= MIN_VISIBLE_RATIO) viewedCards.add(entry.target);
    }
  },
  { threshold: MIN_VISIBLE_RATIO },
);

function initializeNewCards() {
  const cards = listCards();
  for (const card of cards) {
    if (initializedCards.has(card)) continue;
    initializedCards.add(card);
    setCardState(card, { verdict: card.dataset.verdict });
    visibilityObserver.observe(card);
  }
  if (cards.length > 0 && !cards.some((card) => card.tabIndex === 0)) {
    cards[0].tabIndex = 0;
    if (document.activeElement === document.body) cards[0].focus({ preventScroll: true });
  }
}

document.addEventListener("limner:added", initializeNewCards);
initializeNewCards();

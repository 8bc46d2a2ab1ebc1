// Loads HTML fragments after the page. Attributes:
//   data-fragment-url     on a container: the URL of its content
//   data-loaded           the initial content is already in the page
//   data-poll             poll until the fragment has `data-ended`, then reload the page
//   data-next-page        on a link: append the next page to the sibling `data-list`
//   data-infinite-scroll  do so as soon as the link nears the viewport

import { enqueueWrite, fetchFragment, runWithBusyButton } from "./api.js";

const POLL_INTERVAL_MILLISECONDS = 1000;

const scrollObserver = new IntersectionObserver(
  (entries) => {
    for (const entry of entries) {
      if (entry.isIntersecting) appendNextPage(entry.target);
    }
  },
  { rootMargin: "1200px" },
);

function observeInfiniteScrollLinks() {
  for (const link of document.querySelectorAll("[data-infinite-scroll]")) scrollObserver.observe(link);
}

function dispatchAddedEvent(element) {
  element.dispatchEvent(new Event("limner:added", { bubbles: true }));
}

function listControls(container) {
  return [...container.querySelectorAll("a, button, input, select, summary")];
}

function replaceContent(container, fragment) {
  // Replacing the content now would swallow a click or re-enable a busy button.
  if (container.matches(":active") || container.querySelector("[aria-disabled]")) return;
  const focusedIndex = listControls(container).indexOf(document.activeElement);
  container.replaceChildren(fragment);
  listControls(container)[focusedIndex]?.focus();
  observeInfiniteScrollLinks();
  dispatchAddedEvent(container);
}

export async function loadFragment(container) {
  replaceContent(container, await fetchFragment(container.dataset.fragmentUrl));
}

function fetchNextPage(link, list) {
  if (!("queue" in list.dataset)) return fetchFragment(link.href);
  // Decided items leave a review queue, so the offset is the number of undecided cards
  // once the pending writes have finished.
  return enqueueWrite(() => {
    const url = new URL(link.href);
    url.searchParams.set("cursor", list.querySelectorAll("[data-verdict='']").length);
    return fetchFragment(url);
  });
}

export function appendNextPage(link) {
  return runWithBusyButton(link, null, async () => {
    const list = link.parentElement.querySelector("[data-list]");
    const fragment = await fetchNextPage(link, list);
    const listedIds = new Set([...list.children].map((item) => item.dataset.picture).filter(Boolean));
    const items = [...(fragment?.querySelector("[data-list]").children ?? [])];
    list.append(...items.filter((item) => !listedIds.has(item.dataset.picture)));
    const nextLink = fragment?.querySelector("[data-next-page]");
    if (nextLink) link.href = nextLink.href;
    else link.remove();
    dispatchAddedEvent(list);
    // Observing the link again fires the callback if it is still near the viewport.
    scrollObserver.unobserve(link);
    setTimeout(observeInfiniteScrollLinks);
  });
}

async function pollFragment(container) {
  // A restarted server resumes its jobs, so polling continues after a failed request.
  const fragment = await fetchFragment(container.dataset.fragmentUrl).catch(() => null);
  if (fragment && "ended" in fragment.dataset) {
    location.reload();
    return;
  }
  if (fragment) replaceContent(container, fragment);
  setTimeout(pollFragment, POLL_INTERVAL_MILLISECONDS, container);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-next-page]");
  if (!link) return;
  event.preventDefault();
  appendNextPage(link);
});

observeInfiniteScrollLinks();
for (const container of document.querySelectorAll("[data-fragment-url]")) {
  if ("poll" in container.dataset) {
    setTimeout(pollFragment, POLL_INTERVAL_MILLISECONDS, container);
  } else if (!("loaded" in container.dataset)) {
    loadFragment(container).catch((error) => {
      container.firstElementChild.textContent = error.message;
    });
  }
}

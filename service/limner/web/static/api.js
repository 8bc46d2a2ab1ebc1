// HTTP client and request feedback. URLs are relative to this file, so they work under any path prefix.

const ROOT_URL = new URL("..", import.meta.url);
const URL_ATTRIBUTES = ["href", "src", "srcset", "action", "data-post-url", "data-redirect", "data-fragment-url"];

let writeQueue = Promise.resolve();
let pendingWriteCount = 0;

export function buildUrl(path, query = {}) {
  const url = new URL(path, ROOT_URL);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return url;
}

// Like `fetch`, but a network or HTTP error throws an Error with a message for the user.
// The Error of an HTTP error has the code in `status`.
export async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server cannot be reached. Check the connection, and try again.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const isSignedOut = response.status === 401 && !options?.headers?.Authorization;
  const message = isSignedOut
    ? "You are signed out. Sign in again, then reload this page."
    : (problem.detail ?? `The server returned HTTP ${response.status}.`);
  throw Object.assign(new Error(message), { status: response.status });
}

// Runs `task` after all earlier ones, so that the server receives decisions in order.
export function enqueueWrite(task) {
  pendingWriteCount += 1;
  const result = writeQueue.then(task).finally(() => {
    pendingWriteCount -= 1;
  });
  writeQueue = result.catch(() => {});
  return result;
}

export function postData(url, body) {
  return sendData("POST", url, body);
}

// Sends `body`, a Blob or a JSON value, with the CSRF token. Returns the parsed response.
export async function sendData(method, url, body = {}) {
  const isFile = body instanceof Blob;
  const response = await sendRequest(url, {
    method,
    body: isFile ? body : JSON.stringify(body),
    headers: {
      "Content-Type": isFile ? "application/octet-stream" : "application/json",
      "X-CSRF-Token": document.querySelector("meta[name=csrf-token]")?.content ?? "",
    },
  });
  return response.status === 204 ? {} : response.json();
}

// Returns the `data-fragment` element of the page at `url`, with absolute URLs, or null.
export async function fetchFragment(url) {
  const response = await sendRequest(url, { headers: { "X-Fragment": "1" } });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fragment = page.querySelector("[data-fragment]");
  if (!fragment) return null;
  const resolvePrefix = (relativePrefix) => new URL(relativePrefix, response.url).href;
  for (const name of URL_ATTRIBUTES) {
    for (const element of fragment.querySelectorAll(`[${name}]`)) {
      element.setAttribute(name, element.getAttribute(name).replace(/^(\.\.?\/)+/, resolvePrefix));
    }
  }
  return fragment;
}

export function showError(error) {
  const banner = document.getElementById("error-banner");
  banner.hidden = false;
  banner.querySelector("p").textContent = error.message;
}

// Disables `button` and labels it `busyText` while `task` runs. Errors go to the banner.
export async function runWithBusyButton(button, busyText, task) {
  if (button.ariaDisabled) return;
  const originalText = button.textContent;
  button.ariaDisabled = "true";
  button.textContent = busyText ?? originalText;
  document.getElementById("error-banner").hidden = true;
  try {
    await task();
  } catch (error) {
    showError(error);
  } finally {
    button.ariaDisabled = null;
    button.textContent = originalText;
  }
}

addEventListener("beforeunload", (event) => {
  if (pendingWriteCount > 0) event.preventDefault();
});

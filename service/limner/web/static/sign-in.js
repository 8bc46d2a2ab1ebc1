// Exchanges a token for a session cookie.

import { buildUrl, runWithBusyButton, sendRequest } from "./api.js";

const form = document.getElementById("sign-in");

async function signIn(token) {
  try {
    await sendRequest(form.action, { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  } catch (error) {
    if (error.status === 401) throw new Error("This token is not valid. Ask an administrator for a new one.");
    throw error;
  }
  // A protected page renders this form at its own URL, so reloading shows that page.
  if (location.pathname === new URL(form.action).pathname) location.assign(buildUrl(""));
  else location.reload();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const token = form.querySelector("input").value.trim();
  runWithBusyButton(form.querySelector("button"), null, () => signIn(token));
});

// Keeps the page up to date, and starts the other scripts. Every page works without them.

import "./comments.js";
import { restartCountdowns } from "./countdown.js";
import { restoreDrafts } from "./drafts.js";
import { keepIfInUse, sendInPlace } from "./forms.js";
import { announceQuestions } from "./notifications.js";
import { patch } from "./patch.js";

const PAUSE_MILLIS = 1500;
const HIDDEN_PAUSE_MILLIS = 5000;
/** A page that is slow to make, as one with a large diff is, keeps the server busy for no more than this share of the time. */
const BUSY_SHARE = 0.2;
const PATIENCE_MILLIS = 15_000;
const STATES = { live: "Live", lost: "Not updating. Trying again", refused: "Your token is no longer accepted. " };

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));
let latestRequest = 0;
/** @type {Element | null} */
let shownActivity = null;

async function refresh() {
  const request = ++latestRequest;
  const fresh = await fetchPage().catch(() => /** @type {const} */ ("lost"));
  if (request !== latestRequest) return;
  if (typeof fresh === "string") return showConnection(fresh);
  document.title = fresh.ownerDocument.title;
  patch(main, fresh, keepIfInUse);
  takeInPage();
}

/** @returns {Promise<HTMLElement | "lost" | "refused">} */
async function fetchPage() {
  // The page's own address may hold the credentials that it was opened with, which `fetch` refuses.
  const response = await fetch(location.origin + main.dataset.url, {
    // With this, a token that has been revoked does not bring up the browser's sign-in box again and again.
    headers: { "X-Requested-With": "dashboard" },
    signal: AbortSignal.timeout(PATIENCE_MILLIS),
  });
  if (!response.ok) return response.status === 401 ? "refused" : "lost";
  return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main") ?? "lost";
}

function takeInPage() {
  showConnection("live");
  restoreDrafts();
  restartCountdowns();
  revealCurrentActivity();
  announceQuestions(main.dataset.questions);
}

/** @param {keyof typeof STATES} state */
function showConnection(state) {
  if (connection.className === state) return;
  connection.className = state;
  connection.textContent = STATES[state];
  if (state !== "refused") return;
  document.getElementById("visitor")?.remove();
  connection.append(Object.assign(document.createElement("a"), { href: "", textContent: "Sign in again" }));
}

function revealCurrentActivity() {
  const current = document.querySelector(".canvas :is([aria-current], .stopped)");
  const canvas = current?.closest(".canvas");
  if (!current || !canvas || current === shownActivity) return;
  shownActivity = current;
  const [card, frame] = [current.getBoundingClientRect(), canvas.getBoundingClientRect()];
  // On a phone a card is wider than the frame, and its name is at the left.
  canvas.scrollBy(card.left - frame.left - frame.width / 20, card.top - frame.top - frame.height / 3);
}

/** @param {HTMLAnchorElement} link */
async function openInPlace(link) {
  main.dataset.url = link.pathname + link.search;
  history.replaceState(null, "", link.href);
  await refresh();
  const target = document.getElementById(decodeURIComponent(link.hash.slice(1)));
  const top = target?.getBoundingClientRect().top ?? 0;
  if (top < 0 || top > innerHeight / 2) target?.scrollIntoView();
}

// Opening another document in place keeps the rest of the page as the reader has it.
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isHere = location.pathname !== "/" && link?.getAttribute("href")?.startsWith(`${location.pathname}?`);
  if (!link || !isHere || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  void openInPlace(link);
});
document.addEventListener("visibilitychange", () => document.hidden || void refresh());

sendInPlace(refresh);
takeInPage();
for (let busyMillis = 0; ; ) {
  const pause = Math.max(document.hidden ? HIDDEN_PAUSE_MILLIS : PAUSE_MILLIS, busyMillis / BUSY_SHARE);
  await new Promise((resolve) => setTimeout(resolve, Math.min(pause, PATIENCE_MILLIS)));
  const began = performance.now();
  await refresh();
  busyMillis = performance.now() - began;
}

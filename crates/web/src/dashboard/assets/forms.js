// Sends a form without leaving the page, so that nothing typed is lost to a refusal or to someone else's answer.

import { dismissButton, say } from "./drafts.js";

/** @type {WeakSet<HTMLFormElement>} Those on their way to the server, and questions that it has taken. */
const sent = new WeakSet();

/** @param {() => Promise<void>} refresh */
export function sendInPlace(refresh) {
  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
    event.preventDefault();
    if (sent.has(form)) return;
    sent.add(form);
    const refusal = await send(form).catch(() => "The server could not be reached. Send it again.");
    say(form, refusal ?? "");
    // The user has been told, so the next answer is to the document as it is now.
    if (refusal instanceof Element && refusal.querySelector("#rewritten")) form.querySelector("[name=digest]")?.remove();
    if (!refusal) {
      sessionStorage.removeItem(form.id);
      form.reset();
      form.closest("details")?.removeAttribute("open");
    }
    if (refusal || !form.classList.contains("question")) sent.delete(form);
    await refresh();
    if (!refusal) document.getElementById("notice")?.scrollIntoView({ block: "nearest" });
  });
}

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<Node | string | null>} Why it was not taken, if it was not.
 */
async function send(form) {
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  const response = await fetch(location.origin + form.getAttribute("action"), { method: "POST", body, redirect: "manual" });
  if (response.type === "opaqueredirect") return null;
  if (response.status === 401) return "Your token is no longer accepted. Sign in again, and send it then.";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return page.querySelector(".reason") ?? `The server answered with status ${response.status}. Send it again.`;
}

/**
 * A question that is settled elsewhere stays, unable to be sent, if the user was at it or its time was running.
 * @param {Node} node
 */
export function keepIfInUse(node) {
  if (node instanceof Element && node.classList.contains("unsent")) return true;
  if (!(node instanceof HTMLFormElement) || !node.classList.contains("question") || sent.has(node)) return false;
  const isInUse = node.querySelector("textarea")?.value || node.matches(":focus-within, :has(:checked, .countdown), .stale");
  if (!isInUse) return false;
  if (!node.classList.contains("stale")) markSettled(node);
  const outcome = document.getElementById(`decided-${node.id}`)?.firstElementChild;
  if (outcome) node.querySelector(".outcome")?.replaceChildren(outcome.cloneNode(true));
  return true;
}

/** @param {HTMLFormElement} form */
function markSettled(form) {
  form.classList.add("stale");
  form.querySelector(".countdown")?.remove();
  for (const control of form.querySelectorAll("input, button")) control.setAttribute("disabled", "");
  const notice = Object.assign(document.createElement("div"), { className: "settled", role: "alert" });
  notice.append(
    Object.assign(document.createElement("strong"), { textContent: "This question was settled while you had it open." }),
    Object.assign(document.createElement("div"), { className: "outcome" }),
    dismissButton(form),
  );
  form.prepend(notice);
}

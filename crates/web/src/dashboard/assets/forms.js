// Sees to it that nothing typed into a form is lost: not to a reload, a refusal, or someone else's answer.

/** @type {WeakSet<HTMLFormElement>} */
const restored = new WeakSet();
/** @type {WeakSet<HTMLFormElement>} Those on their way to the server, and questions that it has taken. */
const sent = new WeakSet();

export function restoreDrafts() {
  for (const form of document.querySelectorAll("form")) {
    const draft = restored.has(form) ? null : sessionStorage.getItem(form.id);
    restored.add(form);
    if (!draft) continue;
    const { note, choice } = /** @type {{ note: string, choice?: string }} */ (JSON.parse(draft));
    for (const radio of radiosOf(form)) radio.checked = radio.value === choice;
    const field = form.querySelector("textarea");
    if (field) field.value = note;
    if (note) form.closest("details")?.setAttribute("open", "");
    checkLength(form);
  }
}

document.addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("form[method=post]") : null;
  if (!(form instanceof HTMLFormElement)) return;
  checkLength(form);
  const draft = { note: form.querySelector("textarea")?.value ?? "", choice: radiosOf(form).find((radio) => radio.checked)?.value };
  sessionStorage.setItem(form.id, JSON.stringify(draft));
});

/** @param {HTMLFormElement} form */
function radiosOf(form) {
  return [.../** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("input[type=radio]"))];
}

/** @param {HTMLFormElement} form */
function checkLength(form) {
  const field = form.querySelector("textarea");
  const [length, limit] = [[...(field?.value ?? "")].length, Number(field?.dataset.limit)];
  const [has, most] = [length, limit].map((count) => count.toLocaleString("en"));
  say(form, length > limit ? `The note has ${has} characters, and the limit is ${most}.` : "");
}

/**
 * @param {HTMLFormElement} form
 * @param {Node | string} refusal
 */
function say(form, refusal) {
  form.querySelector(".refusal")?.replaceChildren(...(refusal ? [refusal] : []));
}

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
  const dismiss = Object.assign(document.createElement("button"), { type: "button", className: "secondary", textContent: "Dismiss" });
  dismiss.addEventListener("click", () => form.remove());
  notice.append(
    Object.assign(document.createElement("strong"), { textContent: "This question was settled while you had it open." }),
    Object.assign(document.createElement("div"), { className: "outcome" }),
    dismiss,
  );
  form.prepend(notice);
}

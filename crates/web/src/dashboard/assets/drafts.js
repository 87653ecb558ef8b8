// Keeps what is typed into a form for as long as the tab lives, and says why a form cannot be sent.

/** @typedef {{ note: string, choice?: string, step?: string }} Draft */

/** @type {WeakSet<HTMLFormElement>} */
const restored = new WeakSet();

export function restoreDrafts() {
  const forms = [...document.querySelectorAll("form")].filter((form) => !restored.has(form));
  for (const form of forms) {
    restored.add(form);
    restore(form);
  }
  const question = forms.find((form) => form.classList.contains("question"));
  if (question) takeOverComments(question);
  showUnsentNotes();
}

/** @param {string} id */
function draftOf(id) {
  return /** @type {Draft | null} */ (JSON.parse(sessionStorage.getItem(id) ?? "null"));
}

/** @param {HTMLFormElement} form */
function restore(form) {
  const [draft, field, steps] = [draftOf(form.id), form.querySelector("textarea"), form.querySelector("select")];
  if (!draft) return;
  for (const radio of radiosOf(form)) radio.checked = radio.value === draft.choice;
  if (field) field.value = draft.note;
  if (steps && draft.choice === "back" && draft.step) steps.value = draft.step;
  if (draft.note) form.closest("details")?.setAttribute("open", "");
  checkLength(form);
}

/** @param {HTMLFormElement} form */
function save(form) {
  checkLength(form);
  const choice = radiosOf(form).find((radio) => radio.checked)?.value;
  const draft = { note: form.querySelector("textarea")?.value ?? "", choice, step: form.querySelector("select")?.value };
  sessionStorage.setItem(form.id, JSON.stringify(draft));
}

document.addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("form[method=post]") : null;
  if (form instanceof HTMLFormElement) save(form);
});

/**
 * Comments on lines collect under Steer until a question opens. Then they belong with its answer.
 * @param {HTMLFormElement} question
 */
function takeOverComments(question) {
  const [from, to] = [/** @type {HTMLTextAreaElement | null} */ (document.querySelector("#steer textarea")), question.querySelector("textarea")];
  if (!from?.form || !to || from === document.activeElement || !from.value.includes("\n> ")) return;
  [to.value, from.value] = [from.value + to.value, ""];
  [question, from.form].forEach(save);
}

/** Of this run's questions that were settled while the user was elsewhere. */
function showUnsentNotes() {
  const prefix = `question-${location.pathname.split("/").pop()}-`;
  for (const id of Object.keys(sessionStorage).filter((id) => id.startsWith(prefix) && !document.getElementById(id))) {
    const note = draftOf(id)?.note;
    if (!note) continue;
    const panel = Object.assign(document.createElement("div"), { id, className: "panel unsent" });
    panel.append(
      Object.assign(document.createElement("strong"), { textContent: "A question was settled without this note of yours." }),
      Object.assign(document.createElement("p"), { className: "words", textContent: note }),
      dismissButton(panel),
    );
    document.querySelector("#desk .side")?.prepend(panel);
  }
}

/** @param {HTMLElement} holder Its id is that of a draft, which goes with it. */
export function dismissButton(holder) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "secondary", textContent: "Dismiss" });
  button.addEventListener("click", () => {
    sessionStorage.removeItem(holder.id);
    holder.remove();
  });
  return button;
}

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
export function say(form, refusal) {
  form.querySelector(".refusal")?.replaceChildren(...(refusal ? [refusal] : []));
}

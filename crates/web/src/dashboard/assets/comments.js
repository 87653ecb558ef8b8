// Takes a comment on a line in a box over the page, and adds it to the note. Without this, the line's button posts the form.

const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: "Comment on a line" });
const line = Object.assign(document.createElement("pre"), { className: "verbatim" });
const comment = Object.assign(document.createElement("textarea"), { rows: 4, ariaLabel: "Your comment" });
const add = Object.assign(document.createElement("button"), { textContent: "Add to the note" });
const cancel = Object.assign(document.createElement("button"), { textContent: "Cancel", className: "secondary" });
dialog.append(line, comment, add, " ", cancel);
dialog.addEventListener("close", () => dialog.remove());
cancel.addEventListener("click", () => dialog.close());
add.addEventListener("click", addToNote);
comment.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) addToNote();
});

/** @param {EventTarget | null} target */
function commentButton(target) {
  return target instanceof HTMLButtonElement && target.classList.contains("comment") ? target : null;
}

function addToNote() {
  // The question may have been settled meanwhile, and then the lines lead to another form. Only the first lines name it.
  const field = commentButton(document.querySelector(".comment"))?.form?.querySelector("textarea");
  if (!field) return;
  field.value = `${field.value.trimEnd()}\n\n${line.textContent}\n${comment.value.trim()}\n`.trimStart();
  field.closest("details")?.setAttribute("open", "");
  field.scrollTop = field.scrollHeight;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  comment.value = "";
  dialog.close();
}

document.addEventListener("click", (event) => {
  const button = commentButton(event.target);
  if (!button) return;
  event.preventDefault();
  if (line.textContent !== button.value) comment.value = "";
  line.textContent = button.value;
  document.body.append(dialog);
  dialog.showModal();
  comment.focus();
});

document.addEventListener("keydown", (event) => {
  const [button, step] = [commentButton(event.target), { ArrowUp: -1, ArrowDown: 1 }[event.key]];
  if (!button || !step) return;
  event.preventDefault();
  const buttons = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".comment"))];
  buttons[buttons.indexOf(button) + step]?.focus();
});

// Keeps the page up to date. It fetches the page again and changes only what differs, so the focus, scroll positions
// and whatever is being typed stay as they are.

const PAUSE_MILLIS = 1500;
const PATIENCE_MILLIS = 15_000;

let latestRequest = 0;
/** @type {Element | null} */
let shownActivity = null;

async function refresh() {
  const request = ++latestRequest;
  const fresh = await fetchPage().catch(() => null);
  if (request !== latestRequest) return;
  const [ours, theirs] = [document.querySelector("main"), fresh?.querySelector("main")];
  showConnection(Boolean(theirs));
  if (!fresh || !ours || !theirs) return;
  document.title = fresh.title;
  patchChildren(ours, theirs);
  revealCurrentActivity();
}

async function fetchPage() {
  // Not `location.href`, which may hold the credentials that the page was opened with.
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MILLIS) });
  return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
}

/** @param {boolean} isLive */
function showConnection(isLive) {
  const status = document.getElementById("connection");
  const state = isLive ? "live" : "lost";
  if (!status || status.className === state) return;
  status.className = state;
  status.textContent = isLive ? "Live" : "Not updating. Trying again";
}

/**
 * @param {Element} ours
 * @param {Element} theirs
 */
function patchChildren(ours, theirs) {
  const unused = [...ours.childNodes];
  const wanted = [...theirs.childNodes].map((node) => {
    const position = unused.findIndex((old) => identity(old) === identity(node));
    const [old] = position < 0 ? [] : unused.splice(position, 1);
    if (old) patch(old, node);
    return old ?? node;
  });
  for (const node of unused) {
    if (!keepForItsNote(node)) node.remove();
  }
  // A node that is moved loses the focus, so the others are arranged around the one that has it.
  const focused = wanted.findIndex((node) => node.contains(document.activeElement));
  if (wanted.every((node, position) => ours.childNodes[position] === node)) return;
  const anchor = wanted[focused] ?? wanted.find((node) => node.parentNode === ours);
  if (!anchor) return ours.append(...wanted);
  const position = wanted.indexOf(anchor);
  wanted.slice(0, position).reduceRight(placeBefore, anchor);
  wanted.slice(position + 1).reduce(placeAfter, anchor);
}

/**
 * @param {ChildNode} next
 * @param {ChildNode} node
 */
function placeBefore(next, node) {
  if (next.previousSibling !== node) next.before(node);
  return node;
}

/**
 * @param {ChildNode} previous
 * @param {ChildNode} node
 */
function placeAfter(previous, node) {
  if (previous.nextSibling !== node) previous.after(node);
  return node;
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * @param {Node} ours
 * @param {Node} theirs
 */
function patch(ours, theirs) {
  if (ours.isEqualNode(theirs)) return;
  if (!(ours instanceof Element && theirs instanceof Element)) {
    ours.nodeValue = theirs.nodeValue;
    return;
  }
  for (const name of new Set([...ours.getAttributeNames(), ...theirs.getAttributeNames()])) {
    const value = theirs.getAttribute(name);
    // These say what the reader has opened or resized.
    if (name === "open" || name === "style" || value === ours.getAttribute(name)) continue;
    if (value === null) ours.removeAttribute(name);
    else ours.setAttribute(name, value);
  }
  patchChildren(ours, theirs);
}

/**
 * A question that someone else has answered stays while it holds a note, but cannot be sent.
 * @param {Node} node
 */
function keepForItsNote(node) {
  if (!(node instanceof HTMLFormElement && node.querySelector("textarea")?.value)) return false;
  node.classList.add("stale");
  node.querySelector("button")?.setAttribute("disabled", "");
  return true;
}

function revealCurrentActivity() {
  const current = document.querySelector(".canvas [aria-current]");
  const canvas = current?.closest(".canvas");
  if (!current || !canvas || current === shownActivity) return;
  shownActivity = current;
  canvas.scrollTop += current.getBoundingClientRect().top - canvas.getBoundingClientRect().top - canvas.clientHeight / 3;
}

// Opening another document in place keeps a half-written answer.
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isHere = link?.href.startsWith(`${location.origin}${location.pathname}?file=`);
  if (!link || !isHere || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  void refresh();
});

revealCurrentActivity();
showConnection(true);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLIS));
  await refresh();
}

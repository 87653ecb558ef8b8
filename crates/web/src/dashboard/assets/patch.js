// Makes a part of the page like a fresh copy by changing only what differs, so that the focus, scroll positions and
// whatever is being typed stay as they are. An element with `data-own` belongs to a script, and is left alone.

/** @typedef {(node: Node) => boolean} Keep Whether a node stays although the fresh copy lacks it. */

/**
 * @param {Element} ours
 * @param {Element} theirs
 * @param {Keep} keep
 */
function patchChildren(ours, theirs, keep) {
  const unused = [...ours.childNodes];
  const wanted = [...theirs.childNodes].map((node) => {
    const position = unused.findIndex((old) => identity(old) === identity(node));
    const [old] = position < 0 ? [] : unused.splice(position, 1);
    if (old) patch(old, node, keep);
    return old ?? node;
  });
  for (const node of unused) {
    if (!keep(node)) node.remove();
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
 * @param {Keep} keep
 */
export function patch(ours, theirs, keep) {
  if (ours.isEqualNode(theirs)) return;
  if (!(ours instanceof Element && theirs instanceof Element)) {
    ours.nodeValue = theirs.nodeValue;
    return;
  }
  if (ours.hasAttribute("data-own")) return;
  for (const name of new Set([...ours.getAttributeNames(), ...theirs.getAttributeNames()])) {
    const value = theirs.getAttribute(name);
    // These say what the reader has opened or resized.
    if (name === "open" || name === "style" || value === ours.getAttribute(name)) continue;
    if (value === null) ours.removeAttribute(name);
    else ours.setAttribute(name, value);
  }
  // Moving its options would have it choose another.
  const chosen = ours instanceof HTMLSelectElement ? ours.value : "";
  patchChildren(ours, theirs, keep);
  if (ours instanceof HTMLSelectElement && chosen) ours.value = chosen;
}

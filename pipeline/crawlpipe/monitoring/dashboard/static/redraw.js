// Brings what is shown up to date in place, so that the focus, a selection and the row under the pointer all stay.
// Children are matched by `data-key`, or else by position. A list that is in use keeps its rows and their order.

import { byId } from "./dom.js";

const LISTS = ".rows, .choices";

let pointer = null;
for (const type of ["pointermove", "pointerdown"]) addEventListener(type, (event) => (pointer = event));
for (const type of ["pointerleave", "pointercancel"]) {
  document.documentElement.addEventListener(type, () => (pointer = null));
}

const pointedRow = () => pointer && document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest("li");
const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);
const isInUse = (list) => list.contains(pointedRow()) || list.querySelector(":focus-visible") || isSelected(list);
const byKey = (nodes) => new Map([...nodes].map((node, at) => [`${node.nodeName} ${node.dataset?.key ?? at}`, node]));

function patch(node, fresh) {
  if (node instanceof Text) {
    if (node.data !== fresh.data && !isSelected(node)) node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") node.style.cssText = value; // The content security policy forbids the attribute.
    else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, fresh.childNodes);
}

function patchChildren(parent, children) {
  const [shown, fresh] = [byKey(parent.childNodes), byKey(children)];
  const isChanged = [...shown.keys()].join("\n") !== [...fresh.keys()].join("\n");
  const isHeld = isChanged && parent.matches(LISTS) && isInUse(parent);
  for (const [key, node] of shown) {
    if (fresh.has(key)) patch(node, fresh.get(key));
    else if (!isHeld) node.remove();
  }
  if (isHeld) return parent.classList.add("held");
  let next = parent.firstChild;
  for (const [key, child] of fresh) {
    const node = shown.get(key) ?? child;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

export function draw(id, ...children) {
  const nodes = children.flat(Infinity).filter(Boolean);
  patchChildren(byId(id), nodes.map((child) => (child instanceof Node ? child : new Text(child))));
}

// Runs an update, and undoes any shift that it gives the row under the pointer: by scrolling, as far as that goes.
export function keepingPointedRow(update) {
  const [row, main] = [pointedRow(), document.querySelector("main")];
  const before = row?.getBoundingClientRect().top;
  main.style.marginTop = "";
  update();
  if (!row?.checkVisibility()) return;
  const shift = () => row.getBoundingClientRect().top - before;
  scrollBy(0, shift());
  if (Math.abs(shift()) >= 1) main.style.marginTop = `${-shift()}px`;
}

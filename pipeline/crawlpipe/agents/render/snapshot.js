// Returns the page's markup as it now stands, with open shadow roots in place and no `noscript`. Null if the page is gone.
// Given a selector, it returns only whether that has a match there.
(url, maxLength, selector) => {
  const withoutFragment = (text) => text.split("#")[0];
  if (!location.protocol.startsWith("http")) return null;

  const inert = document.implementation.createHTMLDocument(""); // Nothing loads or runs in it.
  const shownIn = (node) => {
    const assigned = node.localName === "slot" ? node.assignedNodes?.() : null;
    return assigned?.length ? assigned : (node.shadowRoot ?? node).childNodes;
  };
  const flatten = (node) => {
    const copy = inert.importNode(node, false);
    for (const child of shownIn(node)) copy.appendChild(flatten(child));
    return copy;
  };
  const page = document.documentElement;
  if (!page) return "";
  const hasShadows = [...page.querySelectorAll("*")].some((element) => element.shadowRoot);
  const root = hasShadows ? flatten(page) : inert.importNode(page, true);
  for (const element of root.querySelectorAll("noscript")) element.remove();
  if (selector) return root.querySelector(selector) !== null;

  // docsify names a section by `?id=`, which would make a page of every heading.
  for (const link of globalThis.$docsify ? root.querySelectorAll("a[href*='?id=']") : []) {
    const [, target, section] = link.getAttribute("href").match(/^((?:#!?)?\/(?!\/)[^?]*)\?id=([^&#]*)$/) ?? [];
    if (target) link.setAttribute("href", target.startsWith("#") ? target : `${target}#${section}`);
  }

  // After `history.pushState`, relative links no longer start from the page's URL.
  if (withoutFragment(location.href) !== withoutFragment(url) && !root.querySelector("base[href]")) {
    const base = inert.createElement("base");
    base.setAttribute("href", withoutFragment(location.href));
    (root.querySelector("head") ?? root).prepend(base);
  }
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  return (doctype + root.outerHTML).slice(0, maxLength);
}

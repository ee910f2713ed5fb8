/** Builds elements, and updates them in place. A string always becomes a text node. @module */

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly Leaf[] | readonly (Leaf | readonly Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

const HANDLERS = /** @type {const} */ (["onchange", "oninput", "onsubmit"]);
/** Controls, and the marks that could make an agent's text read in another order. */
const HIDDEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
export const h = (tag, attributes = {}, ...children) => {
  const [name = "", ...classes] = tag.split(".");
  const element = name.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", name.slice("svg:".length))
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [key]: value });
    else if (value !== undefined && value !== false) {
      element.setAttribute(key, value === true ? "" : String(value));
    }
  }
  element.classList.add(...classes);
  element.append(...nodesOf(children));
  return element;
};

/**
 * Gives an element new children. Nodes that are still wanted stay where they are, and so do the
 * focus, the selection and whatever has been typed. `data-key` tells siblings apart.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = nodesOf(children);
  const identities = new Set(wanted.map(identity));
  for (const node of [...parent.childNodes]) if (!identities.has(identity(node))) node.remove();
  for (const [index, next] of wanted.entries()) {
    const node = parent.childNodes[index] ?? null;
    if (node === null || identity(node) !== identity(next)) parent.insertBefore(next, node);
    else if (node instanceof Element && next instanceof Element) update(node, next);
    else if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @type {(element: Element, next: Element) => void} */
function update(element, next) {
  for (const name of new Set([...element.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    // The reader, and not the data, decides what is unfolded.
    if (name === "open" || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(element, name, Reflect.get(next, name));
  if (element.matches("input[type=search]:not(:focus)")) {
    Reflect.set(element, "value", next.getAttribute("value") ?? "");
  }
  if (!element.hasAttribute("data-own")) patch(element, [...next.childNodes]);
}

/** @type {(node: Node) => string} */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/** @type {(children: Child[]) => Node[]} */
function nodesOf(children) {
  return children.flat(2).flatMap((child) => {
    if (child instanceof Node) return [child];
    if (child === false || child === null || child === undefined || child === "") return [];
    const escape = (/** @type {string} */ mark) =>
      `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
    return [new Text(String(child).replaceAll("\r\n", "\n").replace(HIDDEN, escape))];
  });
}

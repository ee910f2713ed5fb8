/** Makes every string that the page shows read as what it is. @module */
import { type ComponentChildren, options } from "preact";

/** Controls, and the marks that could make an agent's text read in another order. */
const HIDDEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** From now on, hidden characters are spelled out in every element's text and tooltip. */
export function spellOutHiddenCharacters(): void {
  options.vnode = ({ props }) => {
    const shown: { children?: ComponentChildren; title?: ComponentChildren } = props;
    if (shown.children !== undefined) shown.children = spelledOut(shown.children);
    if (shown.title !== undefined) shown.title = spelledOut(shown.title);
  };
}

function spelledOut(child: ComponentChildren): ComponentChildren {
  if (Array.isArray(child)) return child.map(spelledOut);
  if (typeof child !== "string") return child;
  return child.replaceAll("\r\n", "\n")
    .replace(HIDDEN, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

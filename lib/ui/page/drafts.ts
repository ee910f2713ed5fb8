/** What a person has typed and not yet sent. It lasts as long as the tab, reloads included. @module */
import { useReducer } from "preact/hooks";

const item = (name: string): string => `reprise-draft ${name}`;

/** The text of a draft, and a function that changes it. */
export function useDraft(name: string): [string, (text: string) => void] {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const write = (text: string): void => {
    sessionStorage.setItem(item(name), text);
    redraw();
  };
  return [sessionStorage.getItem(item(name)) ?? "", write];
}

/** Forgets a draft, and returns what it was. */
export function takeDraft(name: string): string {
  const text = sessionStorage.getItem(item(name)) ?? "";
  sessionStorage.removeItem(item(name));
  return text;
}

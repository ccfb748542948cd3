// Builds elements. Text only ever becomes text nodes, never markup.
import { capitalised } from "./format";

export type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<
  string,
  string | number | boolean | null | undefined | ((event: never) => void)
>;

export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function")
      element.addEventListener(name.slice("on".length), value as EventListener);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
  }
  addChildren(element, children);
  return element;
}

function addChildren(element: Element, children: Child[]) {
  for (const child of children) {
    if (Array.isArray(child)) addChildren(element, child);
    else if (child) element.append(child);
  }
}

export function fill(element: Element, ...children: Child[]) {
  element.replaceChildren();
  addChildren(element, children);
}

/** What was typed since the drawing began is not in the new field, and must not be lost. */
function carryTyping(from: HTMLInputElement, to: HTMLInputElement) {
  if (from.value !== from.defaultValue) {
    to.value = from.value;
    to.dispatchEvent(new Event("input"));
  }
  if (to.value === from.value) to.setSelectionRange(from.selectionStart, from.selectionEnd);
}

/** The same, and gives the keyboard back to the element that had it. */
export function refill(element: Element, ...children: Child[]) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const opened = [...element.querySelectorAll("details[id][open]")];
  fill(element, children);
  for (const { id } of opened) document.getElementById(id)?.setAttribute("open", "");
  const successor = focused?.id ? document.getElementById(focused.id) : null;
  successor?.focus({ preventScroll: true });
  if (focused instanceof HTMLInputElement && successor instanceof HTMLInputElement) {
    if (focused.selectionStart !== null) carryTyping(focused, successor);
  }
}

/** Calls `act` once the element is on the page and has a size. */
export function whenShown(element: Element, act: () => void) {
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) return;
    observer.disconnect();
    requestAnimationFrame(() => element.isConnected && act());
  });
  observer.observe(element);
}

export function card(title: string, ...children: Child[]) {
  return h("section", { class: "card" }, title && h("h2", {}, title), children);
}

export function sideBySide(...cards: Child[]) {
  return h("div", { class: "columns" }, cards);
}

export function note(...children: Child[]) {
  return h("p", { class: "note" }, children);
}

export function emptyState(title: string, explanation: string, ...commands: string[]) {
  const lines = commands.length > 0 && h("pre", {}, commands.join("\n"));
  return h("section", { class: "card empty" }, h("h2", {}, title), note(explanation), lines);
}

export function failure(error: unknown) {
  const text = error instanceof Error ? error.message : String(error);
  return h("p", { class: "failure", role: "alert" }, capitalised(text));
}

export function warningList(texts: string[]) {
  const MOST_UNFOLDED = 3;
  const items = texts.map((text) => h("p", { class: "warning" }, text));
  if (items.length <= MOST_UNFOLDED) return items;
  return h("details", { class: "warnings" }, h("summary", {}, `${items.length} warnings`), items);
}

/** Names and values; those without a value are left out. */
export function factList(facts: [string, Child][]) {
  const known = facts.filter(([, value]) => value);
  const items = known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", {}, items);
}

/** Large figures in a row. */
export function figureRow(figures: [string, Child][]) {
  const boxes = figures.map(([name, value]) => h("div", {}, h("strong", {}, value), name));
  return h("div", { class: "figures" }, boxes);
}

export function badge(word: string) {
  const good = ["accepted", "deployed", "healthy", "shrank", "ok"];
  const bad = [
    "rejected",
    "rolled back",
    "failed",
    "barred",
    "grew",
    "replaced",
    "missing",
    "unchecked",
  ];
  const tone = good.includes(word) ? "good" : bad.includes(word) ? "bad" : "plain";
  return h("span", { class: `badge ${tone}` }, word);
}

/** The value of one of the style sheet's variables. */
export function themeValue(name: string) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

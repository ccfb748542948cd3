// Builds elements. Text only ever becomes text nodes, never markup.
"use strict";

/** @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {Child[]} children */
function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
  }
  addChildren(element, children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
function addChildren(element, children) {
  for (const child of children) {
    if (Array.isArray(child)) addChildren(element, child);
    else if (child) element.append(child);
  }
}

/** @param {Element} element @param {Child[]} children */
function fill(element, ...children) {
  element.replaceChildren();
  addChildren(element, children);
}

/** The same, and gives the keyboard back to the element that had it.
 * @param {Element} element @param {Child[]} children */
function refill(element, ...children) {
  const focused = document.activeElement?.id;
  fill(element, children);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** Calls `act` once the element is on the page and has a size.
 * @param {Element} element @param {() => void} act */
function whenShown(element, act) {
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) return;
    observer.disconnect();
    requestAnimationFrame(() => element.isConnected && act());
  });
  observer.observe(element);
}

/** @param {string} title @param {Child[]} children */
function card(title, ...children) {
  return h("section", { class: "card" }, title && h("h2", {}, title), children);
}

/** @param {Child[]} cards */
function sideBySide(...cards) {
  return h("div", { class: "columns" }, cards);
}

/** @param {Child[]} children */
function note(...children) {
  return h("p", { class: "note" }, children);
}

/** @param {string} title @param {string} explanation @param {string[]} commands */
function emptyState(title, explanation, ...commands) {
  const lines = commands.length > 0 && h("pre", {}, commands.join("\n"));
  return h("section", { class: "card empty" }, h("h2", {}, title), note(explanation), lines);
}

/** @param {unknown} error */
function failure(error) {
  const text = error instanceof Error ? error.message : String(error);
  return h("p", { class: "failure", role: "alert" }, capitalised(text));
}

/** Names and values; those without a value are left out. @param {[string, Child][]} facts */
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  const items = known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", {}, items);
}

/** Large figures in a row. @param {[string, Child][]} figures */
function figureRow(figures) {
  const boxes = figures.map(([name, value]) => h("div", {}, h("strong", {}, value), name));
  return h("div", { class: "figures" }, boxes);
}

/** @param {string} word */
function badge(word) {
  const good = ["accepted", "deployed", "healthy", "shrank", "ok"];
  const bad = ["rejected", "rolled back", "failed", "barred", "grew"];
  const tone = good.includes(word) ? "good" : bad.includes(word) ? "bad" : "plain";
  return h("span", { class: `badge ${tone}` }, word);
}

/** The value of one of the style sheet's variables. @param {string} name */
function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

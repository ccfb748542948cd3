// The controls above a view. Each has an id, so that it keeps the keyboard when the page is redrawn.
import type { Params } from "../api/params";
import { currentAddress, goWith, remember } from "./address";
import { type Child, h } from "./dom";

export function fieldRow(...fields: Child[]) {
  return h("div", { class: "toolbar" }, fields);
}

export function selectField(
  id: string,
  label: string,
  choices: string[][],
  chosen: string | undefined,
  choose = (value: string) => goWith({ [id]: value }),
) {
  const options = choices.map(([value, text = value]) =>
    h("option", { value, selected: value === (chosen || "") }, text),
  );
  const select = h("select", { id, onchange: () => choose(select.value) }, options);
  return h("label", {}, label, select);
}

/** To be called as a drawing begins: what the address has by then need not be carried over. */
export function settleTyping() {
  const input = document.activeElement;
  if (input instanceof HTMLInputElement && input.dataset.inAddress !== undefined) {
    input.defaultValue = input.dataset.inAddress;
  }
}

/** Its value goes into the address, under `name`, on Enter or when the user moves on. */
export function textField(name: string, label: string, params: Params, example: string) {
  const apply = () => {
    const value = input.value.trim();
    if (!input.isConnected || value === (currentAddress().params[name] || "")) return;
    input.dataset.inAddress = input.value;
    goWith({ [name]: value, zoom: "" });
  };
  const input = h("input", {
    id: name,
    value: params[name],
    placeholder: example,
    spellcheck: "false",
    onkeydown: (event: KeyboardEvent) => event.key === "Enter" && apply(),
    // A redraw takes the keyboard away too, and has removed the field a moment later.
    onblur: () => input.value !== input.defaultValue && setTimeout(apply),
  });
  return h("label", {}, label, input);
}

export function checkField(name: string, label: string, params: Params) {
  const box = h("input", {
    id: name,
    type: "checkbox",
    checked: Boolean(params[name]),
    onchange: () => goWith({ [name]: box.checked ? "1" : "", zoom: "" }),
  });
  return h("label", {}, box, label);
}

/** Calls `search` once the typing pauses. */
export function searchField(params: Params, search: (text: string) => void) {
  const PAUSE_MS = 120;
  let timer = 0;
  const apply = () => {
    if (!input.isConnected) return;
    input.dataset.inAddress = input.value;
    remember({ search: input.value });
    search(input.value);
  };
  const input = h("input", {
    id: "search",
    type: "search",
    value: params.search,
    placeholder: "Press / to search",
    spellcheck: "false",
    oninput: () => {
      clearTimeout(timer);
      timer = window.setTimeout(apply, PAUSE_MS);
    },
  });
  return h("label", { class: "grow" }, "Search", input);
}

/** Buttons of which one is on. Each sets parameters. */
export function switchField(name: string, choices: [string, Params, boolean][]) {
  const buttons = choices.map(([text, changes, isOn], index) => {
    const id = `${name}-${index}`;
    return h("button", { id, "aria-pressed": String(isOn), onclick: () => goWith(changes) }, text);
  });
  return h("div", { class: "switch", role: "group" }, buttons);
}

// The controls above a view. Each has an id, so that it keeps the keyboard when the page is redrawn.
"use strict";

/** @param {Child[]} fields */
function fieldRow(...fields) {
  return h("div", { class: "toolbar" }, fields);
}

/** @param {string} id @param {string} label @param {string[][]} choices a value and its text
 * @param {string | undefined} chosen @param {(value: string) => void} choose */
function selectField(id, label, choices, chosen, choose = (value) => goWith({ [id]: value })) {
  const options = choices.map(([value, text = value]) =>
    h("option", { value, selected: value === (chosen || "") }, text),
  );
  const select = h("select", { id, onchange: () => choose(select.value) }, options);
  return h("label", {}, label, select);
}

/** Its value goes into the address, under `name`, when it is changed.
 * @param {string} name @param {string} label @param {Params} params @param {string} example */
function textField(name, label, params, example) {
  const input = h("input", {
    id: name,
    value: params[name],
    placeholder: example,
    spellcheck: "false",
    onchange: () => goWith({ [name]: input.value.trim(), zoom: "" }),
  });
  return h("label", {}, label, input);
}

/** @param {string} name @param {string} label @param {Params} params */
function checkField(name, label, params) {
  const box = h("input", {
    id: name,
    type: "checkbox",
    checked: Boolean(params[name]),
    onchange: () => goWith({ [name]: box.checked ? "1" : "", zoom: "" }),
  });
  return h("label", {}, box, label);
}

/** Calls `search` once the typing pauses.
 * @param {Params} params @param {(text: string) => void} search */
function searchField(params, search) {
  const PAUSE_MS = 120;
  let timer = 0;
  const apply = () => {
    if (!input.isConnected) return;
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

/** Buttons of which one is on. Each sets parameters.
 * @param {string} name @param {[string, Params, boolean][]} choices */
function switchField(name, choices) {
  const buttons = choices.map(([text, changes, isOn], index) => {
    const id = `${name}-${index}`;
    return h("button", { id, "aria-pressed": String(isOn), onclick: () => goWith(changes) }, text);
  });
  return h("div", { class: "switch", role: "group" }, buttons);
}

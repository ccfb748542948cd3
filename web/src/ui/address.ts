// What is shown is all in the URL's fragment, as #/PAGE?PARAMETERS, so that any view can be shared.
import { type Params, searchParamsOf } from "../api/params";
import { readSetting, writeSetting } from "./settings";

function parseAddress(address: string): { page: string; params: Params } {
  const [, page = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(address) || [];
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function currentAddress() {
  return parseAddress(location.hash);
}

export function addressOf(page: string, params: Params = {}) {
  const query = searchParamsOf(params).toString();
  return `#/${page}${query ? "?" : ""}${query}`;
}

/** This page's address, with some parameters changed. */
export function addressWith(changes: Params) {
  const { page, params } = currentAddress();
  return addressOf(page, { ...params, ...changes });
}

/** Changes parameters and draws the page again. */
export function goWith(changes: Params) {
  location.hash = addressWith(changes);
}

/** Notes a change that the page has drawn by itself. A step is one that Back undoes. */
export function remember(changes: Params, { isStep = false } = {}) {
  history[isStep ? "pushState" : "replaceState"](null, "", addressWith(changes));
}

let beingDrawn: Params | undefined;

/** The page and the parameters to draw, which from now on are the ones that `pin` may add to. */
export function beginDrawing() {
  const address = currentAddress();
  beingDrawn = address.params;
  return address;
}

/** Adds what a page chose for the user to its parameters, and to the address unless that has moved on. */
export function pin(params: Params, choices: Params) {
  Object.assign(params, choices);
  if (params === beingDrawn) remember(choices);
}

/** For a link back: the page's parameters as the user left them, if this tab has shown it. */
export function lastParams(page: string): Params {
  return parseAddress(readSetting("sessionStorage", `last-${page}`) || "").params;
}

export function noteLastParams(address: string) {
  writeSetting("sessionStorage", `last-${parseAddress(address).page}`, address);
}

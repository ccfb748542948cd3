// What is shown is all in the URL's fragment, as #/PAGE?PARAMETERS, so that any view can be shared.
"use strict";

function currentAddress() {
  const [, page = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) || [];
  return { page, params: /** @type {Params} */ (Object.fromEntries(new URLSearchParams(query))) };
}

/** @param {string} page @param {Params} params */
function addressOf(page, params = {}) {
  const query = queryOf(params);
  return `#/${page}${query ? "?" : ""}${query}`;
}

/** This page's address, with some parameters changed. @param {Params} changes */
function addressWith(changes) {
  const { page, params } = currentAddress();
  return addressOf(page, { ...params, ...changes });
}

/** Changes parameters and draws the page again. @param {Params} changes */
function goWith(changes) {
  location.hash = addressWith(changes);
}

/** Notes a change that the page has drawn by itself. A step is one that Back undoes.
 * @param {Params} changes @param {{isStep?: boolean}} options */
function remember(changes, { isStep = false } = {}) {
  history[isStep ? "pushState" : "replaceState"](null, "", addressWith(changes));
}

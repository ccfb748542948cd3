// The frame around the pages, and the start.
"use strict";

/** @type {SiteAnswer} */
let site;
const showsStore = () => site.shows === "store";

/** @type {Page[]} */
const PAGES = [
  { name: "overview", title: "Overview", draw: overviewPage, isOffered: showsStore },
  { name: "profile", title: "Profile", draw: profilePage },
  { name: "code", title: "Code", draw: codePage, partOf: "profile" },
  { name: "diff", title: "Diff", draw: diffPage },
  { name: "optimizations", title: "Optimizations", draw: optimizationsPage, isOffered: showsStore },
  { name: "numa", title: "NUMA", draw: numaPage, isOffered: () => showsStore() || site.has_numa },
  { name: "traces", title: "Traces", draw: tracesPage, isOffered: showsStore },
];

const pageLinks = h("nav", { "aria-label": "Pages" });
const pageArea = h("main", { tabindex: -1 });
const drawLatest = onlyLatest((/** @type {Page} */ page, /** @type {Params} */ params) =>
  page.draw(params),
);

function availablePages() {
  return PAGES.filter((page) => page.isOffered?.() ?? true);
}

/** @param {Page} shown */
function drawLinks(shown) {
  const links = availablePages()
    .filter((page) => !page.partOf)
    .map(({ name, title }) => {
      const isCurrent = name === (shown.partOf || shown.name);
      return h(
        "a",
        { id: `to-${name}-page`, href: addressOf(name), "aria-current": isCurrent && "page" },
        title,
      );
    });
  refill(pageLinks, links);
}

async function drawPage() {
  const { page: name, params } = currentAddress();
  const pages = availablePages();
  const wanted = name || (site.has_numa ? "numa" : site.has_baseline ? "diff" : "");
  const page = pages.find((candidate) => candidate.name === wanted) || pages[0];
  if (page.name !== name) history.replaceState(null, "", addressOf(page.name, params));
  drawLinks(page);
  document.title = `${params.name || page.title} · ${lastPart(site.title)} · perfsmith`;
  pageArea.setAttribute("aria-busy", "true");
  const content = await drawLatest(page, params).catch(failure);
  const view = [page.name, params.name, params.attempt, params.tab, params.experiment].join();
  // A page is lower until its flame graph is laid out, which would lose the place in it.
  pageArea.style.minHeight = view === pageArea.dataset.view ? `${pageArea.offsetHeight}px` : "";
  refill(pageArea, content);
  dropOldPlots();
  if (view !== pageArea.dataset.view) window.scrollTo(0, 0);
  pageArea.dataset.view = view;
  pageArea.setAttribute("aria-busy", "false");
}

/** Follows the system until the user chooses. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  /** @param {boolean} isDark */
  const apply = (isDark) => {
    dataset.theme = isDark ? "dark" : "light";
    fill(button, isDark ? "Light" : "Dark");
    if (site) drawPage();
  };
  const button = h("button", { id: "theme", onclick: () => apply(dataset.theme !== "dark") });
  system.addEventListener("change", () => apply(system.matches));
  apply(system.matches);
  return button;
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.getElementById("search");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !search) return;
  event.preventDefault();
  search.focus();
}

async function start() {
  const title = h("span", { class: "title" });
  const header = h("header", {}, h("b", {}, "perfsmith"), pageLinks, title, themeButton());
  document.body.prepend(header, pageArea);
  site = await ask("api/v1/site");
  fill(title, site.title);
  window.addEventListener("hashchange", drawPage);
  window.addEventListener("keydown", focusSearch);
  await drawPage();
}

start().catch((error) => fill(pageArea, failure(error)));

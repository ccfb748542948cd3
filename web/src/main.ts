// The frame around the pages, and the start.
import { ask, onlyLatest } from "./api/ask";
import type { Params } from "./api/params";
import { TokenRefused } from "./api/server";
import { codePage, profileAddress } from "./pages/code";
import { diffPage } from "./pages/diff";
import { numaPage } from "./pages/numa/page";
import { optimizationsPage } from "./pages/optimizations";
import { overviewPage } from "./pages/overview";
import { profilePage } from "./pages/profile";
import { showsStore, site } from "./pages/site";
import { tokenForm } from "./pages/token";
import { tracesPage } from "./pages/traces";
import { addressOf, beginDrawing, noteLastParams } from "./ui/address";
import { type Child, failure, fill, h, refill } from "./ui/dom";
import { settleTyping } from "./ui/fields";
import { lastPart } from "./ui/format";
import { dropOldPlots } from "./ui/plot";
import { readSetting, writeSetting } from "./ui/settings";

type Page = {
  name: string;
  title: string;
  draw: (params: Params) => Promise<Child>;
  isOffered?: () => boolean;
  partOf?: string;
};

const PAGES: Page[] = [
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
const drawLatest = onlyLatest((page: Page, params: Params) => page.draw(params));

/** How far each address was scrolled, and how tall it was, when the user left it. */
const leftAt = new Map<string, { top: number; height: number }>();

function availablePages() {
  return PAGES.filter((page) => page.isOffered?.() ?? true);
}

function drawLinks(shown: Page, params: Params) {
  const links = availablePages()
    .filter((page) => !page.partOf)
    .map(({ name, title }) => {
      const isCurrent = name === (shown.partOf || shown.name);
      const href = name === shown.partOf ? profileAddress(params) : addressOf(name);
      return h("a", { id: `to-${name}-page`, href, "aria-current": isCurrent && "page" }, title);
    });
  refill(pageLinks, links);
}

function showContent(content: Child, view: string) {
  const here = { top: window.scrollY, height: pageArea.offsetHeight };
  const place = view === pageArea.dataset.view ? here : leftAt.get(location.hash);
  // A page is lower until its flame graph is laid out, which would lose the place in it.
  pageArea.style.minHeight = place ? `${place.height}px` : "";
  refill(pageArea, content);
  dropOldPlots();
  window.scrollTo(0, place?.top || 0);
  pageArea.dataset.view = view;
}

function pageFailure(error: unknown) {
  return error instanceof TokenRefused ? tokenForm() : failure(error);
}

async function drawPage() {
  const { page: name, params } = beginDrawing();
  const pages = availablePages();
  const wanted = name || (site.has_numa ? "numa" : site.has_baseline ? "diff" : "");
  const page = pages.find((candidate) => candidate.name === wanted) || pages[0];
  if (page.name !== name) history.replaceState(null, "", addressOf(page.name, params));
  drawLinks(page, params);
  document.title = `${params.name || page.title} · ${lastPart(site.title)} · perfsmith`;
  pageArea.setAttribute("aria-busy", "true");
  settleTyping();
  const content = await drawLatest(page, params).catch(pageFailure);
  const view = [page.name, params.name, params.in, params.attempt, params.tab, params.experiment];
  showContent(content, view.join());
  pageArea.setAttribute("aria-busy", "false");
}

function leavePage({ oldURL }: HashChangeEvent) {
  const address = new URL(oldURL).hash;
  noteLastParams(address);
  leftAt.set(address, { top: window.scrollY, height: pageArea.offsetHeight });
  drawPage();
}

/** Follows the system until the user chooses. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const apply = (theme: string | null) => {
    dataset.theme = theme || (system.matches ? "dark" : "light");
    fill(button, dataset.theme === "dark" ? "Light" : "Dark");
    if (site.shows) drawPage();
  };
  const toggle = () => {
    const theme = dataset.theme === "dark" ? "light" : "dark";
    const isOfSystem = system.matches === (theme === "dark");
    writeSetting("localStorage", "theme", isOfSystem ? "" : theme);
    apply(theme);
  };
  const button = h("button", { id: "theme", onclick: toggle });
  system.addEventListener("change", () => apply(readSetting("localStorage", "theme")));
  apply(readSetting("localStorage", "theme"));
  return button;
}

function focusSearch(event: KeyboardEvent) {
  const search = document.getElementById("search");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !search) return;
  event.preventDefault();
  search.focus();
}

async function start() {
  const title = h("span", { class: "title" });
  const header = h("header", {}, h("b", {}, "perfsmith"), pageLinks, title, themeButton());
  document.body.prepend(header, pageArea);
  Object.assign(site, await ask("v1/site"));
  fill(title, site.title);
  history.scrollRestoration = "manual";
  window.addEventListener("hashchange", leavePage);
  window.addEventListener("keydown", focusSearch);
  await drawPage();
}

start().catch((error) => {
  fill(pageArea, pageFailure(error));
  pageArea.setAttribute("aria-busy", "false");
});

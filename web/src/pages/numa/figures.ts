// The figures that the NUMA pages draw for the process and for each thread.
import type { NumaMatrix, NumaStats, NumaUse } from "../../api/numa_answers";
import { card, figureRow, h, note, sideBySide } from "../../ui/dom";
import { capitalised, countText, quantityText, sum } from "../../ui/format";
import { barPlot, plot } from "../../ui/plot";
import { remoteText } from "./view";

/** A metric's name, its label and its colour. */
export const TOUCH_METRICS = [
  ["firstTouch", "pinned first touch", "#3b82d6"],
  ["unpinnedFirstTouch", "unpinned first touch", "#e8833a"],
];
export const ACCESS_METRICS = [
  ["localAccess", "local", "#3aa876"],
  ["remoteAccess", "remote", "#d6536d"],
  ["unpinnedPageAccess", "page unpinned", "#c9a227"],
  ["unpinnedThreadAccess", "thread unpinned", "#e8833a"],
  ["unpinnedBothAccess", "both unpinned", "#8b939e"],
  ["localMcdramAccess", "local MCDRAM", "#36aebf"],
  ["remoteMcdramAccess", "remote MCDRAM", "#8f6fd6"],
];

/** Samples of our own recordings that are neither local nor remote. */
export const UNPLACED_METRICS = [
  ["withoutAddress", "no address", "#59626f"],
  ["withoutNode", "node not known", "#b5708f"],
  ["onStack", "on the stack", "#b8c0cc"],
];

/** [0, 1, 2, 8] is "0-2, 8". */
export function rangesText(numbers: number[]) {
  const present = new Set(numbers);
  const starts = numbers.filter((number) => !present.has(number - 1));
  const ranges = starts.map((start) => {
    let end = start;
    while (present.has(end + 1)) end++;
    return end > start ? `${start}-${end}` : String(start);
  });
  return ranges.join(", ") || "none";
}

export function nodeText(node: number | string) {
  return Number(node) < 0 ? "Unpinned" : `Node ${node}`;
}

/** A ring, with its numbers beside it. */
function metricPie(title: string, metrics: string[][], stats: NumaStats, figure: [string, string]) {
  const data = metrics.map(([name]) => stats[name] || 0);
  if (sum(data) === 0) return card(title, note("None."));
  const backgroundColor = metrics.map(([, , colour]) => colour);
  const labels = metrics.map(([, label]) => label);
  const ring = plot(title, {
    type: "doughnut",
    data: { labels, datasets: [{ label: title, data, backgroundColor, borderWidth: 0 }] },
    options: { plugins: { legend: { display: false } } },
  });
  const rows = metrics.map(([, label, colour], index) => {
    const swatch = h("span", { class: "swatch" });
    swatch.style.background = colour;
    const count = h("td", { class: "number" }, countText(data[index]));
    return h("tr", {}, h("td", {}, swatch, label), count);
  });
  return card(title, figureRow([figure]), h("div", { class: "pie" }, ring, h("table", {}, rows)));
}

export function metricPies(stats: NumaStats, use: NumaUse, accessUnit: string) {
  const ALWAYS_LISTED = 2;
  const kinds = [...ACCESS_METRICS, ...UNPLACED_METRICS].filter(
    ([name], index) => index < ALWAYS_LISTED || stats[name],
  );
  return sideBySide(
    metricPie(capitalised(accessUnit), kinds, stats, [
      "remote, of what is known to be local or remote",
      remoteText(use),
    ]),
    metricPie("First touches", TOUCH_METRICS, stats, ["pages", countText(use.first_touches)]),
  );
}

/** Rows are the thread's node, columns the page's. */
export function matrixCard(matrix: NumaMatrix) {
  const MOST_NODES = 64;
  const nodes = Object.keys(matrix).sort((a, b) => Number(a) - Number(b));
  const most = Object.values(matrix).reduce((soFar, row) => Math.max(soFar, ...row), 1);
  const cell = (count: number) => {
    const attributes = { class: count ? "number hot" : "number", title: countText(count) };
    const element = h("td", attributes, quantityText(count, "count"));
    element.style.setProperty("--heat", String(Math.sqrt(count / most)));
    return element;
  };
  const headings = (matrix[nodes[0]] || [])
    .slice(0, MOST_NODES)
    .map((_, node) => h("th", { class: "number", scope: "col" }, nodeText(node)));
  const rows = nodes.slice(0, MOST_NODES + 1).map((node) => {
    const cells = matrix[node].slice(0, MOST_NODES).map(cell);
    return h("tr", {}, h("th", { scope: "row" }, nodeText(node)), cells);
  });
  const head = h("tr", {}, h("th", {}, "Thread ↓  Page →"), headings);
  return card(
    "Access matrix",
    h("div", { class: "scrolls" }, h("table", { class: "matrix" }, head, rows)),
    nodes.length > MOST_NODES + 1 && note(`The first ${MOST_NODES} nodes.`),
  );
}

export function distanceCard(counts: number[]) {
  const labels = counts.map((_, index) => ["unpinned", "0 (local)"][index] || String(index - 1));
  const series = [{ label: "accesses", data: counts }];
  const format = (count: number) => quantityText(count, "count");
  return card("Distances", barPlot("Distances", labels, series, format, { title: "Rank" }));
}

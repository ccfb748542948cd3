// The figures that the NUMA pages draw for the process and for each thread.
"use strict";

/** A metric's name, its label and its colour. */
const TOUCH_METRICS = [
  ["firstTouch", "pinned first touch", "#3b82d6"],
  ["unpinnedFirstTouch", "unpinned first touch", "#e8833a"],
];
const ACCESS_METRICS = [
  ["localAccess", "local", "#3aa876"],
  ["remoteAccess", "remote", "#d6536d"],
  ["unpinnedPageAccess", "page unpinned", "#c9a227"],
  ["unpinnedThreadAccess", "thread unpinned", "#e8833a"],
  ["unpinnedBothAccess", "both unpinned", "#8b939e"],
  ["localMcdramAccess", "local MCDRAM", "#36aebf"],
  ["remoteMcdramAccess", "remote MCDRAM", "#8f6fd6"],
];

/** [0, 1, 2, 8] is "0-2, 8". @param {number[]} numbers */
function rangesText(numbers) {
  const present = new Set(numbers);
  const starts = numbers.filter((number) => !present.has(number - 1));
  const ranges = starts.map((start) => {
    let end = start;
    while (present.has(end + 1)) end++;
    return end > start ? `${start}-${end}` : String(start);
  });
  return ranges.join(", ") || "none";
}

/** @param {number | string} node */
function nodeText(node) {
  return Number(node) < 0 ? "Unpinned" : `Node ${node}`;
}

/** A ring, with its numbers beside it.
 * @param {string} title @param {string[][]} metrics @param {NumaStats} stats */
function metricPie(title, metrics, stats) {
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
    const figures = [countText(data[index]), percentText(data[index], sum(data))];
    const cells = figures.map((text) => h("td", { class: "number" }, text));
    return h("tr", {}, h("td", {}, swatch, label), cells);
  });
  return card(title, h("div", { class: "pie" }, ring, h("table", {}, rows)));
}

/** @param {NumaStats} stats @param {string} accessUnit */
function metricPies(stats, accessUnit) {
  return sideBySide(
    metricPie("First touches (pages)", TOUCH_METRICS, stats),
    metricPie(capitalised(accessUnit), ACCESS_METRICS, stats),
  );
}

/** Rows are the thread's node, columns the page's. @param {NumaMatrix} matrix */
function matrixCard(matrix) {
  const MOST_NODES = 64;
  const nodes = Object.keys(matrix).sort((a, b) => Number(a) - Number(b));
  const largest = Object.values(matrix).reduce((most, row) => Math.max(most, ...row), 1);
  /** @param {number} count */
  const cell = (count) => {
    const attributes = { class: count ? "number hot" : "number", title: countText(count) };
    const element = h("td", attributes, quantityText(count, "count"));
    element.style.setProperty("--heat", String(Math.sqrt(count / largest)));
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

/** @param {number[]} counts by distance rank, after those of unpinned threads */
function distanceCard(counts) {
  const labels = counts.map((_, index) => ["unpinned", "0 (local)"][index] || String(index - 1));
  const series = [{ label: "accesses", data: counts }];
  const format = (/** @type {number} */ count) => quantityText(count, "count");
  return card("Distances", barPlot("Distances", labels, series, format, { title: "Rank" }));
}

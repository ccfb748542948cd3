// Plots, drawn by Chart.js in the page's colours.
"use strict";

const SERIES_COLOURS = "#3b82d6 #e8833a #3aa876 #d6536d #8f6fd6 #c9a227 #36aebf #b5708f".split(" ");
const REST_COLOUR = "#8b939e";

/** @param {number} index */
function seriesColour(index) {
  return SERIES_COLOURS[index % SERIES_COLOURS.length];
}

/** Frees the plots of a page that is gone. */
function dropOldPlots() {
  for (const chart of Object.values(Chart.instances)) {
    if (!chart.canvas.isConnected) chart.destroy();
  }
}

/** Draws once it is on the page. `description` is for those who cannot see it.
 * @param {string} description @param {PlotConfiguration} configuration */
function plot(description, configuration) {
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const box = h("div", { class: "plot" }, canvas);
  whenShown(box, () => {
    Chart.defaults.color = themeValue("muted");
    Chart.defaults.borderColor = themeValue("line");
    Chart.defaults.font.family = themeValue("sans");
    Chart.defaults.animation = false;
    Chart.defaults.maintainAspectRatio = false;
    Chart.defaults.plugins.legend.position = "bottom";
    Chart.defaults.plugins.legend.labels.boxWidth = 12;
    new Chart(canvas, configuration);
    canvas.dataset.drawn = "1";
  });
  return box;
}

/** A linear axis. @param {string} title @param {(value: number) => string} format
 * @param {object} more @returns {any} */
function axis(title, format, more = {}) {
  return {
    type: "linear",
    title: { display: Boolean(title), text: title },
    ticks: { maxTicksLimit: 7, callback: (/** @type {number} */ value) => format(value) },
    ...more,
  };
}

/** Bars over labels. @param {string} description @param {string[]} labels
 * @param {{label: string, data: number[], colour?: string}[]} series
 * @param {(value: number) => string} format @param {{title?: string, stacked?: boolean, step?: number}} options */
function barPlot(description, labels, series, format, { title = "", stacked = false, step } = {}) {
  const datasets = series.map(({ label, data, colour }, index) => ({
    label,
    data,
    backgroundColor: colour || seriesColour(index),
    maxBarThickness: 56,
    minBarLength: !stacked && data.every((value) => value > 0) ? 2 : 0,
  }));
  const x = { stacked, grid: { display: false }, title: { display: Boolean(title), text: title } };
  const y = axis("", format, { stacked, beginAtZero: true });
  y.ticks.stepSize = step;
  if (series.every(({ data }) => data.every(Number.isInteger))) y.ticks.precision = 0;
  return plot(description, {
    type: "bar",
    data: { labels, datasets },
    options: {
      scales: { x, y },
      plugins: {
        legend: { display: series.length > 1 },
        tooltip: { callbacks: { label: (at) => `${at.dataset.label}: ${format(at.parsed.y)}` } },
      },
    },
  });
}

/** Points, or a line through them. @param {string} description @param {PointSeries[]} series
 * @param {PlotAxis} x @param {PlotAxis} y */
function pointPlot(description, series, x, y) {
  const datasets = series.map(({ label, points, isLine, colour }, index) => ({
    label,
    data: points,
    showLine: Boolean(isLine),
    pointRadius: isLine ? 0 : 3.5,
    borderWidth: isLine ? 1.5 : 0,
    borderColor: colour || seriesColour(index),
    backgroundColor: colour || seriesColour(index),
  }));
  /** @param {PlotPoint} at */
  const label = (at) => `${at.dataset.label}: ${x.format(at.parsed.x)}, ${y.format(at.parsed.y)}`;
  return plot(description, {
    type: "scatter",
    data: { datasets },
    options: {
      scales: { x: axis(x.title, x.format, x.more), y: axis(y.title, y.format, y.more) },
      plugins: { tooltip: { callbacks: { label } } },
    },
  });
}

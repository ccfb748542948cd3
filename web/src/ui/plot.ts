// Plots, drawn by Chart.js in the page's colours.
import type { ChartConfiguration, TooltipItem } from "chart.js";
import { h, themeValue, whenShown } from "./dom";

type PlotConfiguration = ChartConfiguration<"bar" | "scatter" | "doughnut", unknown[]>;
type PlotAxis = { title: string; format: (value: number) => string; more?: object };
type PointSeries = {
  label: string;
  points: { x: number; y: number }[];
  isLine?: boolean;
  colour?: string;
};
type BarSeries = { label: string; data: number[]; colour?: string };
type BarOptions = { title?: string; stacked?: boolean; step?: number };

export const SERIES_COLOURS =
  "#3b82d6 #e8833a #3aa876 #d6536d #8f6fd6 #c9a227 #36aebf #b5708f".split(" ");
export const REST_COLOUR = "#8b939e";

export function seriesColour(index: number) {
  return SERIES_COLOURS[index % SERIES_COLOURS.length];
}

/** Frees the plots of a page that is gone. */
export function dropOldPlots() {
  for (const chart of Object.values(Chart.instances)) {
    if (!chart.canvas.isConnected) chart.destroy();
  }
}

/** Draws once it is on the page. `description` is for those who cannot see it. */
export function plot(description: string, configuration: PlotConfiguration) {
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

/** A linear axis. */
export function axis(
  title: string,
  format: (value: number) => string,
  more: object = {},
  ticks: object = {},
) {
  return {
    type: "linear" as const,
    title: { display: Boolean(title), text: title },
    ticks: {
      maxTicksLimit: 7,
      callback: (value: number | string) => format(Number(value)),
      ...ticks,
    },
    ...more,
  };
}

/** Bars over labels. */
export function barPlot(
  description: string,
  labels: string[],
  series: BarSeries[],
  format: (value: number) => string,
  { title = "", stacked = false, step }: BarOptions = {},
) {
  const datasets = series.map(({ label, data, colour }, index) => ({
    label,
    data,
    backgroundColor: colour || seriesColour(index),
    maxBarThickness: 56,
    minBarLength: !stacked && data.every((value) => value > 0) ? 2 : 0,
  }));
  const x = { stacked, grid: { display: false }, title: { display: Boolean(title), text: title } };
  const isWhole = series.every(({ data }) => data.every(Number.isInteger));
  const ticks = { stepSize: step, precision: isWhole ? 0 : undefined };
  const y = axis("", format, { stacked, beginAtZero: true }, ticks);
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

/** Points, or a line through them. */
export function pointPlot(description: string, series: PointSeries[], x: PlotAxis, y: PlotAxis) {
  const datasets = series.map(({ label, points, isLine, colour }, index) => ({
    label,
    data: points,
    showLine: Boolean(isLine),
    pointRadius: isLine ? 0 : 3.5,
    borderWidth: isLine ? 1.5 : 0,
    borderColor: colour || seriesColour(index),
    backgroundColor: colour || seriesColour(index),
  }));
  const label = (at: TooltipItem<"scatter">) =>
    `${at.dataset.label}: ${x.format(at.parsed.x)}, ${y.format(at.parsed.y)}`;
  return plot(description, {
    type: "scatter",
    data: { datasets },
    options: {
      scales: { x: axis(x.title, x.format, x.more), y: axis(y.title, y.format, y.more) },
      plugins: { tooltip: { callbacks: { label } } },
    },
  });
}

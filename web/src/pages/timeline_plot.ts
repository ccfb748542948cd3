// The plot of what each binary used over time, on which a range is chosen by dragging.
import type { Plugin } from "chart.js";
import type { TimelineAnswer } from "../api/answers";
import { groupBy, quantityText, shortNames, sum, timeText } from "../ui/format";
import { axis, plot, REST_COLOUR, seriesColour } from "../ui/plot";

/** A Chart.js plug-in that shades what is dragged over, and then calls `choose`. */
function dragToChoose(choose: (since: number, until: number) => void): Plugin<"bar"> {
  const SHORTEST_DRAG = 5;
  let dragged: [number, number] | null = null;
  return {
    id: "drag",
    afterInit(chart) {
      const inside = (event: PointerEvent) =>
        Math.min(Math.max(event.offsetX, chart.chartArea.left), chart.chartArea.right);
      chart.canvas.addEventListener("pointerdown", (event) => {
        if (event.offsetY > chart.chartArea.bottom) return;
        dragged = [inside(event), inside(event)];
        chart.canvas.setPointerCapture(event.pointerId);
      });
      chart.canvas.addEventListener("pointermove", (event) => {
        if (!dragged) return;
        dragged[1] = inside(event);
        chart.draw();
      });
      chart.canvas.addEventListener("pointerup", () => {
        const [left, right] = dragged?.sort((a, b) => a - b) || [0, 0];
        const timeAt = (x: number) => chart.scales.x.getValueForPixel(x) || 0;
        dragged = null;
        chart.draw();
        if (right - left >= SHORTEST_DRAG) choose(timeAt(left), timeAt(right));
      });
    },
    afterDatasetsDraw({ ctx, chartArea }) {
      if (!dragged) return;
      ctx.fillStyle = "rgb(120 150 200 / 0.35)";
      ctx.fillRect(dragged[0], chartArea.top, dragged[1] - dragged[0], chartArea.height);
    },
  };
}

/** An axis with ticks at round local times. */
function timeAxis(since: number, until: number) {
  const MOST_TICKS = 10;
  const [MINUTE, HOUR, DAY] = [60e3, 3600e3, 86400e3];
  const roundSteps = [
    ...[1, 5, 15, 30].flatMap((count) => [count * 1000, count * MINUTE]),
    ...[1, 3, 6].map((count) => count * HOUR),
  ];
  const least = (until - since) / MOST_TICKS;
  const step = Math.min(Math.ceil(least / DAY) * DAY, ...roundSteps.filter((one) => one >= least));
  const label = (ms: number) => {
    const [date, time] = timeText(ms).split(" ");
    if (time === "00:00:00" || step >= DAY) return date;
    return step < MINUTE ? time : time.slice(0, "00:00".length);
  };
  const zone = new Date(since).getTimezoneOffset() * MINUTE;
  const ticks: { value: number }[] = [];
  for (let at = Math.ceil((since - zone) / step) * step + zone; at <= until; at += step) {
    ticks.push({ value: at });
  }
  return axis("", label, {
    min: since,
    max: until,
    stacked: true,
    offset: false,
    grid: { display: false, offset: false },
    ticks: { callback: label, maxRotation: 0 },
    afterBuildTicks: (scale: { ticks: object[] }) => (scale.ticks = ticks),
  });
}

export function timelinePlot(
  { rows, step_seconds: seconds }: TimelineAnswer,
  binaries: string[],
  range: [number, number],
  choose: (since: number, until: number) => void,
) {
  const step = seconds * 1000;
  const isTime = rows[0].unit === "nanoseconds";
  const perSecond = (value: number) => value / seconds / (isTime ? 1e9 : 1);
  const format = (rate: number) =>
    isTime || rate < 100 ? String(+rate.toPrecision(3)) : quantityText(rate, rows[0].unit);
  const since = Math.floor(range[0] / step) * step;
  const until = Math.ceil(range[1] / step) * step;
  const byBinary = groupBy(rows, (row) => (binaries.includes(row.binary) ? row.binary : ""));
  const shortName = shortNames(rows.map((row) => row.binary));
  const datasets = [...binaries, ""].flatMap((binary, index) => {
    const steps = groupBy(byBinary.get(binary) || [], (row) => String(Date.parse(row.start_time)));
    const data = [];
    for (let start = since; start < until; start += step) {
      const own = steps.get(String(start)) || [];
      data.push({ x: start + step / 2, y: perSecond(sum(own.map((row) => row.self))) });
    }
    const backgroundColor = binary ? seriesColour(index) : REST_COLOUR;
    const label = shortName(binary) || "others";
    const dataset = { label, data, backgroundColor, barPercentage: 1, categoryPercentage: 0.92 };
    return steps.size > 0 ? [dataset] : [];
  });
  const title = isTime ? "CPUs in use" : `${rows[0].event} a second`;
  return plot(`${title} over time, by binary`, {
    type: "bar",
    data: { datasets },
    plugins: [dragToChoose(choose)],
    options: {
      interaction: { mode: "index", intersect: false },
      scales: { x: timeAxis(since, until), y: axis(title, format, { stacked: true }) },
      plugins: {
        tooltip: {
          filter: (at) => at.parsed.y > 0,
          callbacks: {
            title: (all) => (all[0] ? timeText(all[0].parsed.x - step / 2) : ""),
            label: (at) => `${at.dataset.label}: ${format(at.parsed.y)}`,
          },
        },
      },
    },
  });
}

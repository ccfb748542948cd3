// A track for each thread, coloured by its state. Dragging over them chooses a range of time.
import type { Track, TracksAnswer } from "../api/answers";
import { ask } from "../api/ask";
import { type Params, pick } from "../api/params";
import { parseTimeRange, type TimeRange, timeRangeText } from "../api/time_range";
import { goWith } from "../ui/address";
import { card, h, note, themeValue } from "../ui/dom";
import { checkField, fieldRow, textField } from "../ui/fields";
import { SELECTION } from "./selection";

const TRACK_HEIGHT = 22;
const TRACK_GAP = 2;
const MOST_TRACKS = 200;
/** In the order of the answer's states: running, ready, and each cause of blocking. */
const COLOURS = [
  "#e8710a",
  "#f2c94c",
  "#c2307a",
  "#b9c2cf",
  "#7a52c7",
  "#5aa9e6",
  "#1b9e77",
  "#8a94a3",
];

function* cellsOf({ cells }: Track) {
  for (let at = 0; at < cells.length; at += 3) {
    yield { slice: cells[at], state: cells[at + 1], value: cells[at + 2] };
  }
}

/** Each state's value in each column of pixels. */
function columnsOf(track: Track, sliceSeconds: number, shown: TimeRange, width: number) {
  const columns = COLOURS.map(() => new Float64Array(width));
  const sliceWidth = (sliceSeconds * width) / (shown.to - shown.from);
  for (const { slice, state, value } of cellsOf(track)) {
    const left = (slice - shown.from / sliceSeconds) * sliceWidth;
    const right = left + sliceWidth;
    for (let x = Math.max(Math.floor(left), 0); x < Math.min(right, width); x++) {
      columns[state][x] += (value * (Math.min(right, x + 1) - Math.max(left, x))) / sliceWidth;
    }
  }
  return columns;
}

function tallestColumn(columns: Float64Array[]) {
  return Math.max(...columns[0].map((_, x) => columns.reduce((sum, state) => sum + state[x], 0)));
}

function drawAxis(context: CanvasRenderingContext2D, shown: TimeRange, width: number) {
  const LABEL_WIDTH = 90;
  const least = ((shown.to - shown.from) * LABEL_WIDTH) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
  context.fillStyle = themeValue("muted");
  context.font = `11px ${themeValue("sans")}`;
  for (let tick = Math.ceil(shown.from / step); tick * step < shown.to; tick++) {
    const x = ((tick * step - shown.from) * width) / (shown.to - shown.from);
    context.fillRect(Math.round(x), 6, 1, TRACK_HEIGHT - 8);
    context.fillText(`${Number((tick * step).toFixed(6))} s`, x + 4, TRACK_HEIGHT - 6);
  }
}

function draw(canvas: HTMLCanvasElement, tracks: Track[], sliceSeconds: number, shown: TimeRange) {
  const width = canvas.clientWidth;
  const context = canvas.getContext("2d");
  if (!context || width === 0) return;
  canvas.width = width * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  drawAxis(context, shown, width);
  const all = tracks.map((track) => columnsOf(track, sliceSeconds, shown, width));
  const scale = (TRACK_HEIGHT - TRACK_GAP) / Math.max(...all.map(tallestColumn));
  all.forEach((columns, row) => {
    const tops = new Float64Array(width).fill((row + 2) * TRACK_HEIGHT);
    columns.forEach((values, state) => {
      context.fillStyle = COLOURS[state];
      values.forEach((value, x) => {
        if (value > 0) context.fillRect(x, (tops[x] -= value * scale), 1, value * scale);
      });
    });
  });
  canvas.dataset.drawn = "true";
}

/** `choose` gets the ends of a drag, as shares of the area's width. */
function dragArea(canvas: HTMLCanvasElement, choose: (from: number, to: number) => void) {
  const SHORTEST_DRAG = 2;
  const marker = h("div", { class: "track-range" });
  let start: number | null = null;
  const xOf = ({ clientX }: PointerEvent) =>
    Math.min(Math.max(clientX - area.getBoundingClientRect().left, 0), area.clientWidth);
  const endsOf = (event: PointerEvent) =>
    [start ?? xOf(event), xOf(event)].sort((left, right) => left - right);
  const forget = () => {
    start = null;
    marker.style.width = "0";
  };
  const area: HTMLElement = h(
    "div",
    {
      class: "track-area",
      onpointerdown: (event: PointerEvent) => {
        if (event.button !== 0) return;
        start = xOf(event);
        area.setPointerCapture(event.pointerId);
      },
      onpointermove: (event: PointerEvent) => {
        const [left, right] = endsOf(event);
        Object.assign(marker.style, { left: `${left}px`, width: `${right - left}px` });
      },
      onpointerup: (event: PointerEvent) => {
        const [left, right] = endsOf(event);
        forget();
        if (right - left >= SHORTEST_DRAG)
          choose(left / area.clientWidth, right / area.clientWidth);
      },
      onpointercancel: forget,
    },
    canvas,
    marker,
  );
  return area;
}

function legend({ states, tracks }: TracksAnswer) {
  const seen = new Set(tracks.flatMap((track) => [...cellsOf(track)].map(({ state }) => state)));
  return states.map((name, state) => {
    const swatch = h("i");
    swatch.style.background = COLOURS[state];
    return seen.size > 1 && seen.has(state) && h("span", { class: "track-key" }, swatch, name);
  });
}

function shownRange({ tracks, slice_seconds }: TracksAnswer, params: Params): TimeRange {
  const lastSlice = tracks.reduce((last, { cells }) => Math.max(last, cells[cells.length - 3]), 0);
  const end = (lastSlice + 1) * slice_seconds;
  const { from, to } = parseTimeRange(params.time);
  return from < end ? { from, to: Math.min(to, end) } : { from: 0, to: end };
}

function trackView(tracks: Track[], sliceSeconds: number, shown: TimeRange) {
  const canvas = h("canvas", { id: "tracks", role: "img", "aria-label": "Threads over time" });
  canvas.style.height = `${(tracks.length + 1) * TRACK_HEIGHT}px`;
  const sliceAt = (share: number) => (shown.from + share * (shown.to - shown.from)) / sliceSeconds;
  const area = dragArea(canvas, (left, right) => {
    const from = Math.floor(sliceAt(left)) * sliceSeconds;
    const to = Math.ceil(sliceAt(right)) * sliceSeconds;
    goWith({ time: timeRangeText({ from, to }), zoom: "" });
  });
  const redraw = () => requestAnimationFrame(() => draw(canvas, tracks, sliceSeconds, shown));
  new ResizeObserver(redraw).observe(area);
  const names = tracks.map(({ name }) => h("div", { title: name }, name));
  return h("div", { class: "tracks" }, h("div", { class: "track-names" }, h("div"), names), area);
}

/** Nothing for a profile that keeps no time. */
export async function tracksCard(params: Params, event: string) {
  const whole = { ...pick(params, SELECTION), time: "", no_idle: "", event };
  const answer = await ask("v1/tracks", whole).catch(() => null);
  if (!answer || answer.tracks.length === 0) return null;
  const tracks = answer.tracks
    .filter((track) => !(params.no_idle && track.is_idle))
    .sort((left, right) => right.running - left.running);
  const showAll = () => goWith({ time: "", zoom: "" });
  const controls = fieldRow(
    textField("time", "Time", params, "drag, or 1.5..2"),
    params.time && h("button", { id: "whole-time", onclick: showAll }, "Whole recording"),
    answer.tracks.some((track) => track.is_idle) &&
      checkField("no_idle", "Hide idle threads", params),
    legend(answer),
  );
  return card(
    "",
    controls,
    trackView(tracks.slice(0, MOST_TRACKS), answer.slice_seconds, shownRange(answer, params)),
    tracks.length > MOST_TRACKS && note(`The ${MOST_TRACKS} busiest of ${tracks.length} threads.`),
  );
}

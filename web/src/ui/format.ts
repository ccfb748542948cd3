// Numbers, times and names as people read them.
import { zoneOffset } from "../api/server";

/** As the commands round: an exact half goes to the even digit, where toFixed() would go up. */
export function fixed(value: number, digits: number) {
  const isHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  const scale = 10 ** digits;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(digits);
}

export function countText(count: number) {
  return Math.round(count).toLocaleString("en-US");
}

function scaledText(value: number, step: number, suffixes: string[]) {
  let index = 0;
  for (; Math.abs(value) >= 999.5 && index + 1 < suffixes.length; index++) value /= step;
  const size = Math.abs(value);
  return fixed(value, index === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2) + suffixes[index];
}

/** As the command line shows it. */
export function quantityText(value: number, unit: string) {
  if (value && unit === "nanoseconds") return scaledText(value, 1000, [" ns", " us", " ms", " s"]);
  if (value && unit === "bytes") {
    return scaledText(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
  }
  return value < 1e7 ? countText(value) : scaledText(value, 1000, ["", " k", " M", " G", " T"]);
}

export function secondsText(seconds: number) {
  if (seconds >= 2 * 86400) return `${+(seconds / 86400).toFixed(1)} days`;
  if (seconds >= 3600) return `${+(seconds / 3600).toFixed(1)} h`;
  if (seconds >= 120) return `${+(seconds / 60).toFixed(1)} min`;
  return quantityText(seconds * 1e9, "nanoseconds");
}

export function percentText(part: number, whole: number) {
  return `${fixed(whole ? (100 * part) / whole : 0, 2)}%`;
}

export function percentChangeText(percent: number) {
  return `${percent < 0 ? "−" : "+"}${fixed(Math.abs(percent), 1)}%`;
}

/** 0.25 is "+25.0%". */
export function changeText(ratio: number) {
  return percentChangeText(100 * ratio);
}

/** "2026-03-01 14:00:00", in the browser's zone. */
export function timeText(time: string | number | null) {
  if (!time) return "";
  const date = new Date(time);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}

/** The same with its zone, so that a link means the same time wherever it is opened. */
export function timeParameter(ms: number) {
  return timeText(ms).replace(" ", "T") + zoneOffset(new Date(ms)).replace("+00:00", "Z");
}

/** The text as one word of a shell's command. */
export function shellWord(text: string) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export function capitalised(text: string) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function lastPart(path: string | null) {
  return path?.split("/").pop() || path || "";
}

export type ShortName = (path: string | null) => string;

/** Gives a file's name, with as many folders as tell it from the other paths. */
export function shortNames(paths: (string | null)[]): ShortName {
  const byName = groupBy([...new Set(paths)], lastPart);
  return (path) => {
    const others = (byName.get(lastPart(path)) || []).filter((other) => other !== path);
    if (!path || others.length === 0) return lastPart(path);
    const parts = path.split("/");
    const ends = parts.map((_, index) => parts.slice(-1 - index).join("/"));
    return ends.find((end) => !others.some((other) => `/${other}`.endsWith(`/${end}`))) || path;
  };
}

/** Of at least one item. */
export function largest<T>(items: T[], valueOf: (item: T) => number) {
  return items.reduce((best, item) => (valueOf(item) > valueOf(best) ? item : best));
}

export function sum(numbers: number[]) {
  return numbers.reduce((total, number) => total + number, 0);
}

export function groupBy<T>(items: T[], keyOf: (item: T) => string) {
  const groups: Map<string, T[]> = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) || [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return groups;
}

// Numbers, times and names as people read them.
"use strict";

/** @param {number} count */
function countText(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** @param {number} value @param {number} step @param {string[]} suffixes */
function scaledText(value, step, suffixes) {
  let index = 0;
  for (; Math.abs(value) >= 999.5 && index + 1 < suffixes.length; index++) value /= step;
  const size = Math.abs(value);
  return value.toFixed(index === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2) + suffixes[index];
}

/** As the command line shows it. @param {number} value @param {string} unit */
function quantityText(value, unit) {
  if (value && unit === "nanoseconds") return scaledText(value, 1000, [" ns", " µs", " ms", " s"]);
  if (value && unit === "bytes") {
    return scaledText(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
  }
  return value < 1e7 ? countText(value) : scaledText(value, 1000, ["", " k", " M", " G", " T"]);
}

/** @param {number} seconds */
function secondsText(seconds) {
  if (seconds >= 2 * 86400) return `${+(seconds / 86400).toFixed(1)} days`;
  if (seconds >= 3600) return `${+(seconds / 3600).toFixed(1)} h`;
  if (seconds >= 120) return `${+(seconds / 60).toFixed(1)} min`;
  return quantityText(seconds * 1e9, "nanoseconds");
}

/** @param {number} part @param {number} whole */
function percentText(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/** 0.25 is "+25.0%". @param {number} ratio */
function changeText(ratio) {
  return `${ratio < 0 ? "−" : "+"}${Math.abs(100 * ratio).toFixed(1)}%`;
}

/** "2026-03-01 14:00:00", in the browser's zone.
 * @param {string | number | null} time as the server gives it, or in milliseconds */
function timeText(time) {
  if (!time) return "";
  const date = new Date(time);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}

/** The same with its zone, which the server reads alike wherever it is. @param {number} ms */
function timeParameter(ms) {
  const east = -new Date(ms).getTimezoneOffset();
  const clock = new Date(Math.abs(east) * 60000).toISOString().slice(11, 16);
  return timeText(ms).replace(" ", "T") + (east ? (east < 0 ? "-" : "+") + clock : "Z");
}

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string | null} path */
function lastPart(path) {
  return path?.split("/").pop() || path || "";
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** @template T
 * @param {T[]} items @param {(item: T) => string} keyOf */
function groupBy(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) || [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return groups;
}

// The parameter "time": a range within a recording, as src/profile/time_range.h reads it.

/** In seconds from the recording's start. */
export type TimeRange = { from: number; to: number };

const UNITS: [RegExp, number][] = [
  [/^(s|secs?|seconds?)?$/, 1],
  [/^ms$/, 1e-3],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, 86400],
];

function parseSeconds(text: string) {
  const term = /\s*(\d*\.?\d+)\s*([a-z]*)\s*/g;
  let seconds = text.replace(term, "") ? NaN : 0;
  for (const [, number, unit] of text.matchAll(term)) {
    seconds += Number(number) * (UNITS.find(([pattern]) => pattern.test(unit))?.[1] ?? NaN);
  }
  return seconds;
}

export function parseTimeRange(text = ".."): TimeRange {
  const ends = (text || "..").toLowerCase().split(/\.\.|-|–/);
  const from = parseSeconds(ends[0].trim());
  const to = ends[1]?.trim() ? parseSeconds(ends[1]) : Infinity;
  if (ends.length !== 2 || !(from < to)) {
    throw new Error(`'${text}' is not a range of time; write it like 1.5..2 or 200ms..250ms`);
  }
  return { from, to };
}

export function timeRangeText({ from, to }: TimeRange) {
  return [from, to].map((seconds) => Number(seconds.toFixed(6))).join("..");
}

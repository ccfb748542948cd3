// A one-file report cannot hold an answer for every range of time, so these are added up here.
import type {
  FlameAnswer,
  FlameFunction,
  MomentsAnswer,
  ProfileAnswer,
  ReportRow,
} from "./answers";
import type { Params } from "./params";
import { parseTimeRange } from "./time_range";

type AskKept = (path: string, params: Params) => Promise<unknown>;
/** `stack` has indexes of functions, leaf first. */
type RangeSample = { stack: number[]; thread: string; value: number };
type Branch = { what: number; value: number; self: number; children: Map<number, Branch> };

function samplesIn(kept: MomentsAnswer, params: Params): RangeSample[] {
  const { from, to } = parseTimeRange(params.time);
  const values = new Map<number, number>();
  for (let at = 0; at < kept.moments.length; at += 3) {
    const [slice, sample, value] = kept.moments.slice(at, at + 3);
    const middle = (slice + 0.5) * kept.slice_seconds;
    if (middle >= from && middle < to) values.set(sample, (values.get(sample) || 0) + value);
  }
  return [...values].flatMap(([sample, value]) => {
    const thread = kept.threads[kept.samples[2 * sample + 1]];
    if (params.no_idle && thread.is_idle) return [];
    const stack = [];
    for (let node = kept.samples[2 * sample]; node > 0; node = kept.nodes[2 * node]) {
      stack.push(kept.nodes[2 * node + 1]);
    }
    return { stack, thread: thread.name, value };
  });
}

function totalOf(samples: RangeSample[]) {
  return samples.reduce((total, { value }) => total + value, 0);
}

function treeOf(samples: RangeSample[], isBottomUp: boolean) {
  const newBranch = (what: number): Branch => ({ what, value: 0, self: 0, children: new Map() });
  const root = newBranch(-1);
  for (const { stack, value } of samples) {
    let branch = root;
    root.value += value;
    for (const what of isBottomUp ? stack : [...stack].reverse()) {
      const child = branch.children.get(what) || newBranch(what);
      branch.children.set(what, child);
      child.value += value;
      branch = child;
    }
    branch.self += value;
  }
  return root;
}

function flameOf(kept: MomentsAnswer, samples: RangeSample[], params: Params): FlameAnswer {
  const { unit, functions } = kept;
  const byName = (left: Branch, right: Branch) =>
    functions[left.what].name < functions[right.what].name ? -1 : 1;
  const queue = [{ branch: treeOf(samples, Boolean(params.bottom_up)), parent: -1, start: 0 }];
  const frames: number[][] = [];
  for (const { branch, parent, start } of queue) {
    let next = start;
    for (const child of [...branch.children.values()].sort(byName)) {
      queue.push({ branch: child, parent: frames.length, start: next });
      next += child.value;
    }
    frames.push([branch.what, parent, start, branch.value, branch.self]);
  }
  return { unit, functions, frames };
}

function rowsOf(kept: MomentsAnswer, samples: RangeSample[], { by, event = "" }: Params) {
  if (by === "line")
    throw new Error("A part of this file has no lines; perfsmith serve shows them.");
  const rows = new Map<string, ReportRow>();
  const rowOf = (name: string, binary: string | null) => {
    const key = `${binary}\n${name}`;
    const empty = { event, name, binary, self: 0, total: 0, self_percent: 0, total_percent: 0 };
    const row = rows.get(key) || empty;
    rows.set(key, row);
    return row;
  };
  const rowOfFunction = ({ name, binary }: FlameFunction) =>
    rowOf(by === "binary" ? binary || name : name, binary);
  for (const { stack, thread, value } of samples) {
    const path =
      by === "thread"
        ? [rowOf(thread, null)]
        : stack.map((at) => rowOfFunction(kept.functions[at]));
    path[0].self += value;
    for (const row of new Set(path)) row.total += value;
  }
  const whole = totalOf(samples);
  for (const row of rows.values()) {
    row.self_percent = (100 * row.self) / whole;
    row.total_percent = (100 * row.total) / whole;
  }
  return [...rows.values()].sort(
    (left, right) => right.self - left.self || right.total - left.total,
  );
}

/** Adds the parameters "time" and "no_idle" to what the Profile page asks of a report. */
export function withRanges(askKept: AskKept): AskKept {
  const momentsOf = ({ event, inline }: Params) =>
    askKept("api/v1/moments", { event, inline }) as Promise<MomentsAnswer>;

  async function narrowed(profile: ProfileAnswer, params: Params) {
    const events = [];
    for (const event of profile.events) {
      const kept = await momentsOf({ ...params, event: event.name });
      const total = totalOf(samplesIn(kept, params));
      if (total > 0) events.push({ ...event, total, samples: null });
    }
    return { ...profile, events };
  }

  return async (path, params) => {
    if (!params.time && !params.no_idle) return askKept(path, params);
    const whole = { ...params, time: "", no_idle: "" };
    if (path === "api/v1/warnings") return askKept(path, whole);
    if (path === "api/v1/profile") {
      return narrowed((await askKept(path, whole)) as ProfileAnswer, params);
    }
    if (path !== "api/v1/flame" && path !== "api/v1/report") return askKept(path, params);
    const kept = await momentsOf(params);
    const samples = samplesIn(kept, params);
    if (path === "api/v1/flame") return flameOf(kept, samples, params);
    return { rows: rowsOf(kept, samples, params), left_out: 0 };
  };
}

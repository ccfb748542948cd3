// A flame graph's frames, as a tree.
import type { FlameAnswer, FlameFunction } from "../api/answers";
import { sum } from "../ui/format";

export type FlameFrame = {
  what: FlameFunction;
  parent: FlameFrame | null;
  children: FlameFrame[];
  depth: number;
  start: number;
  value: number;
  self: number;
  before?: number;
  change?: number;
};

export function flameTree(answer: FlameAnswer): FlameFrame {
  const everything = { name: "all", binary: null, kind: "root", key: "" };
  const frames: FlameFrame[] = [];
  for (const [functionIndex, parentIndex, start, value, self, before, change] of answer.frames) {
    const parent = frames[parentIndex] || null;
    const depth = parent ? parent.depth + 1 : 0;
    const what = answer.functions[functionIndex] || everything;
    const frame = { what, parent, depth, start, value, self, before, change, children: [] };
    frames.push(frame);
    parent?.children.push(frame);
  }
  return frames[0];
}

/** The frame's path, as the parameter "zoom" has it. */
export function zoomPathOf(frame: FlameFrame) {
  const keys = [];
  for (let at = frame; at.parent; at = at.parent) keys.push(at.what.key);
  return keys.reverse().join(".");
}

/** The deepest frame along the path. */
export function frameAtPath(root: FlameFrame, path: string) {
  let frame = root;
  for (const key of path.split(".")) {
    const child = frame.children.find((candidate) => candidate.what.key === key);
    if (!child) break;
    frame = child;
  }
  return frame;
}

/** The frames to draw when zoomed to `focus`, by depth, each level from left to right. */
export function flameLevels(focus: FlameFrame, narrowest: number) {
  const levels: FlameFrame[][] = [];
  for (let at = focus.parent; at; at = at.parent) levels[at.depth] = [at];
  for (let level = [focus]; level.length > 0;) {
    levels.push(level);
    level = level.flatMap((frame) => frame.children.filter((child) => child.value >= narrowest));
  }
  return levels;
}

/** Whether no frame was left out for being narrow. */
export function isWholeTree({ frames }: FlameAnswer) {
  const [VALUE, SELF] = [3, 4];
  // Sums past 2^53 are not exact.
  return sum(frames.map((frame) => frame[SELF])) >= frames[0][VALUE] * (1 - 1e-12);
}

/** The value of the stacks that pass through a matching frame. */
export function matchedValue(root: FlameFrame, matches: (frame: FlameFrame) => boolean) {
  let value = 0;
  for (let level = [root]; level.length > 0;) {
    value += sum(level.filter(matches).map((frame) => frame.value));
    level = level.flatMap((frame) => (matches(frame) ? [] : frame.children));
  }
  return value;
}

/** Warm for programs, blue for the kernel, green for JIT code; in a diff, red grew, blue shrank. */
export function flameColour(frame: FlameFrame) {
  if (frame.change) {
    return `hsl(${frame.change > 0 ? 4 : 214} 85% ${86 - 24 * Math.sqrt(Math.abs(frame.change))}%)`;
  }
  if (frame.change === 0 || !frame.parent) return "hsl(215 10% 82%)";
  const shade = parseInt(frame.what.key.slice(-2), 16) / 255;
  if (frame.what.kind === "kernel") return `hsl(${200 + 22 * shade} 70% ${72 + 6 * shade}%)`;
  if (frame.what.kind === "jit") return `hsl(${105 + 45 * shade} 45% 68%)`;
  return `hsl(${16 + 30 * shade} 88% ${68 + 3 * shade}%)`;
}

// A flame graph's frames, as a tree.
"use strict";

/** @param {FlameAnswer} answer @returns {FlameFrame} */
function flameTree(answer) {
  const everything = { name: "all", binary: null, kind: "root", key: "" };
  /** @type {FlameFrame[]} */
  const frames = [];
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

/** The frame's path, as the parameter "zoom" has it. @param {FlameFrame} frame */
function zoomPathOf(frame) {
  const keys = [];
  for (let at = frame; at.parent; at = at.parent) keys.push(at.what.key);
  return keys.reverse().join(".");
}

/** The deepest frame along the path. @param {FlameFrame} root @param {string} path */
function frameAtPath(root, path) {
  let frame = root;
  for (const key of path.split(".")) {
    const child = frame.children.find((candidate) => candidate.what.key === key);
    if (!child) break;
    frame = child;
  }
  return frame;
}

/** The frames to draw when zoomed to `focus`, by depth, each level from left to right.
 * @param {FlameFrame} focus @param {number} narrowest */
function flameLevels(focus, narrowest) {
  /** @type {FlameFrame[][]} */
  const levels = [];
  for (let at = focus.parent; at; at = at.parent) levels[at.depth] = [at];
  for (let level = [focus]; level.length > 0;) {
    levels.push(level);
    level = level.flatMap((frame) => frame.children.filter((child) => child.value >= narrowest));
  }
  return levels;
}

/** The value of the stacks that pass through a matching frame.
 * @param {FlameFrame} root @param {(frame: FlameFrame) => boolean} matches */
function matchedValue(root, matches) {
  let value = 0;
  for (let level = [root]; level.length > 0;) {
    value += sum(level.filter(matches).map((frame) => frame.value));
    level = level.flatMap((frame) => (matches(frame) ? [] : frame.children));
  }
  return value;
}

/** Warm for programs, blue for the kernel, green for JIT code; in a diff, red grew, blue shrank.
 * @param {FlameFrame} frame */
function flameColour(frame) {
  if (frame.change) {
    return `hsl(${frame.change > 0 ? 4 : 214} 85% ${86 - 24 * Math.sqrt(Math.abs(frame.change))}%)`;
  }
  if (frame.change === 0 || !frame.parent) return "hsl(215 10% 82%)";
  const shade = parseInt(frame.what.key.slice(-2), 16) / 255;
  if (frame.what.kind === "kernel") return `hsl(${200 + 22 * shade} 70% ${72 + 6 * shade}%)`;
  if (frame.what.kind === "jit") return `hsl(${105 + 45 * shade} 45% 68%)`;
  return `hsl(${16 + 30 * shade} 88% ${68 + 3 * shade}%)`;
}

// node loads this before the user's program when `perfsmith record` asks it for the names of its
// code. V8 then creates files in the working folder, and has no switch to put them elsewhere.
// Without a name they stay out of the program's sight, and the recorder reaches them through /proc.
/* global process, require */
/* eslint-disable @typescript-eslint/no-require-imports */
"use strict";

const fs = require("fs");

const OURS = "--perf-prof --perf-basic-prof";
const USERS_SWITCH = /(^|\s)--(perf[-_]|prof\b|log[-_]?(all|code|file|deopt|ic|maps))/;
const V8_FILE = new RegExp(`/(jit-${process.pid}\\.dump|isolate-\\w+-${process.pid}-v8\\.log)$`);

/** @param {string} descriptor */
function unlinkIfV8s(descriptor) {
  try {
    const path = fs.readlinkSync(`/proc/self/fd/${descriptor}`);
    if (V8_FILE.test(path)) fs.unlinkSync(path);
  } catch {
    // The descriptor of the listing itself is closed by now.
  }
}

const options = (process.env.NODE_OPTIONS || "").replace(OURS, "");
if (![options, ...process.execArgv].some((words) => USERS_SWITCH.test(words))) {
  if (fs.existsSync("/proc/self/fd")) fs.readdirSync("/proc/self/fd").forEach(unlinkIfV8s);
}

// The Optimizations page: every attempt, and the evidence of one.
import type { Attempt, AttemptDetails, AttemptFigure, Deployment, TimePair } from "../api/answers";
import { ask } from "../api/ask";
import { type Params, pick } from "../api/params";
import { addressOf, lastParams } from "../ui/address";
import {
  badge,
  card,
  type Child,
  emptyState,
  factList,
  figureRow,
  h,
  note,
  sideBySide,
} from "../ui/dom";
import { fieldRow, textField } from "../ui/fields";
import {
  changeText,
  countText,
  quantityText,
  secondsText,
  shortNames,
  timeText,
} from "../ui/format";
import { pointPlot, REST_COLOUR, seriesColour } from "../ui/plot";
import { USUAL_ROWS } from "../ui/row_list";
import { dataTable, nameCell, numberColumn, olderButton, pathCell } from "../ui/table";
import { command } from "./site";

function intervalText({ speedup_low: low, speedup_high: high }: Attempt) {
  return low === null || high === null ? "" : `${changeText(low)} to ${changeText(high)}`;
}

export function attemptLink(id: number | null) {
  return id ? h("a", { href: addressOf("optimizations", { attempt: String(id) }) }, `#${id}`) : "";
}

function verdictCell({ verdict, check }: Attempt) {
  return [badge(verdict), check === "unchecked" && badge(check)];
}

function attemptTable(attempts: Attempt[]) {
  const shortName = shortNames(attempts.map((row) => row.binary));
  const hasHosts = attempts.some(({ host }) => host !== attempts[0].host);
  return dataTable(attempts, [
    { heading: "Attempt", cell: (row) => attemptLink(row.id) },
    { heading: "Time", cell: (row) => timeText(row.time) },
    { heading: "Binary", cell: (row) => pathCell(row.binary, shortName) },
    hasHosts && { heading: "Host", cell: (row) => row.host },
    { heading: "Verdict", cell: verdictCell },
    numberColumn("Speedup", (row) => row.speedup !== null && changeText(row.speedup)),
    numberColumn("95% interval", intervalText),
    { heading: "Reason", kind: "prose", cell: (row) => nameCell(row.reason || "") },
  ]);
}

function deploymentCard(deployments: Deployment[], none: Child) {
  const shortName = shortNames(deployments.map((row) => row.binary));
  const table = dataTable(deployments, [
    { heading: "Attempt", cell: (row) => attemptLink(row.attempt_id) },
    { heading: "Time", cell: (row) => timeText(row.time) },
    { heading: "Binary", cell: (row) => pathCell(row.binary, shortName) },
    { heading: "Action", cell: (row) => badge(row.action) },
    { heading: "Host", cell: (row) => row.host },
    { heading: "Reason", kind: "prose", cell: (row) => nameCell(row.reason || "") },
  ]);
  return card(
    "Deployments and rollbacks",
    h("div", { id: "deployments" }, deployments.length > 0 ? table : none),
  );
}

function pairPlots({
  pairs,
  figures,
  speedup,
  speedup_low: low,
  speedup_high: high,
}: AttemptDetails) {
  const ends = [0, pairs.length + 1];
  const points = (valueOf: (pair: TimePair) => number) =>
    pairs.map((pair, index) => ({ x: index + 1, y: valueOf(pair) }));
  const level = (label: string, y: number | null, colour: string) =>
    y === null ? [] : [{ label, colour, isLine: true, points: ends.map((x) => ({ x, y })) }];
  const x = { title: "Pair of runs", format: String, more: { min: ends[0], max: ends[1] } };
  // Where a figure of the workload's decides, a pair holds that figure or its inverse.
  const cost =
    figures.length > 0
      ? { title: "Cost; lower is better", format: (value: number) => String(+value.toPrecision(3)) }
      : { title: "Time", format: secondsText };
  const times = pointPlot(
    "The time of each run",
    [
      { label: "original", points: points((pair) => pair.original_seconds) },
      { label: "candidate", points: points((pair) => pair.candidate_seconds) },
    ],
    x,
    { ...cost, more: { beginAtZero: true } },
  );
  const speedups = pointPlot(
    "The speedup of each pair",
    [
      {
        label: "pair",
        points: points((pair) => pair.original_seconds / pair.candidate_seconds - 1),
      },
      ...level("estimate", speedup, seriesColour(2)),
      ...level("low", low, REST_COLOUR),
      ...level("high", high, REST_COLOUR),
    ],
    x,
    { title: "Speedup", format: changeText, more: { beginAtZero: true } },
  );
  return sideBySide(card("Paired runs", times), card("Speedup of each pair", speedups));
}

function logCard(title: string, text: string | null, isOpen: boolean) {
  const log = h("pre", { tabindex: 0 }, text);
  return text && card("", h("details", { open: isOpen }, h("summary", {}, title), log));
}

const CHECKS = {
  checked: "the rewrite passed its check",
  unchecked: "the rewrite was never checked",
  given: "none: the candidate was given, not rewritten here",
};

function figureText(value: number | null, unit: string) {
  if (value === null) return "–";
  if (unit === "bytes") return quantityText(value, unit);
  const number = value >= 1000 ? countText(value) : String(+value.toPrecision(4));
  return `${number}${unit && !unit.startsWith("/") ? " " : ""}${unit}`;
}

function figureCard(figures: AttemptFigure[]) {
  const table = dataTable(figures, [
    { heading: "Figure", cell: (row) => row.figure },
    numberColumn("Original", (row) => figureText(row.original, row.unit)),
    numberColumn("Candidate", (row) => figureText(row.candidate, row.unit)),
    numberColumn("Change", (row) => (row.change === null ? "–" : changeText(row.change))),
  ]);
  return figures.length > 0 && card("Both sides", h("div", { id: "figures" }, table));
}

/** `others` are the attempts that were accepted together with it. */
function attemptCard(attempt: AttemptDetails, others: Attempt[]) {
  const href = attempt.profile_id && addressOf("profile", { id: String(attempt.profile_id) });
  const figures = figureRow([
    ["verdict", verdictCell(attempt)],
    ["speedup", attempt.speedup === null ? "not timed" : changeText(attempt.speedup)],
    ["95% interval", intervalText(attempt) || "–"],
    ["pairs of runs", String(attempt.pairs.length)],
  ]);
  const facts = factList([
    ["Reason", attempt.reason],
    ["Time", `${timeText(attempt.time)} on ${attempt.host}`],
    ["Profile", href ? h("a", { href }, attempt.profile) : attempt.profile],
    ["Check", attempt.check && CHECKS[attempt.check]],
    [
      "Accepted with",
      others.length > 0 && others.map((one) => h("div", {}, attemptLink(one.id), ` ${one.binary}`)),
    ],
    ["Timing", attempt.timing],
    ["BOLT", [attempt.bolt_version, attempt.bolt_flags].filter(Boolean).join(" ")],
    ["Original", attempt.original_hash],
    ["Candidate", attempt.candidate_hash],
  ]);
  return card("", figures, facts);
}

function notDeployedNote({ id, binary, verdict, host, check }: Attempt) {
  if (verdict !== "accepted" || check === "unchecked") return note("None.");
  const deploy = command("deploy", binary, "--attempt", String(id));
  return note(`None. To install this candidate, run on ${host}: `, h("code", {}, deploy));
}

async function attemptView(id: string) {
  const attempt = await ask("v1/attempt", { id });
  const { deployments } = await ask("v1/deployments", { binary: attempt.binary, limit: "0" });
  const set = attempt.set ? await ask("v1/attempts", { set: attempt.set }) : { attempts: [] };
  const hash = attempt.candidate_hash;
  const own = deployments.filter(
    (one) => one.attempt_id === attempt.id || (hash && one.candidate_hash === hash),
  );
  return [
    h(
      "a",
      {
        class: "back",
        href: addressOf("optimizations", { ...lastParams("optimizations"), attempt: "" }),
      },
      "← Optimizations",
    ),
    h("h1", {}, `Attempt #${attempt.id}: ${attempt.binary}`),
    attemptCard(
      attempt,
      set.attempts.filter((one) => one.id !== attempt.id),
    ),
    figureCard(attempt.figures),
    logCard("What moved, and what stayed", attempt.moved, true),
    attempt.pairs.length > 0 && pairPlots(attempt),
    deploymentCard(own, notDeployedNote(attempt)),
    logCard("Output of the test or hook", attempt.test_output, true),
    logCard("BOLT's log", attempt.bolt_log, false),
    logCard("BOLT's estimate of what changed", attempt.dyno_stats, false),
  ];
}

export async function optimizationsPage(params: Params): Promise<Child> {
  if (params.attempt) return attemptView(params.attempt);
  const limit = Number(params.limit) || USUAL_ROWS;
  const question = { ...pick(params, ["binary", "host"]), limit: String(limit + 1) };
  const [{ attempts }, { deployments }] = await Promise.all([
    ask("v1/attempts", question),
    ask("v1/deployments", question),
  ]);
  if (attempts.length === 0 && deployments.length === 0 && !params.binary && !params.host) {
    return emptyState(
      "Nothing has been optimized yet",
      "Give the optimizer a command to make faster. Every attempt shows here, with its evidence.",
      command("optimize", "--", "./program", "ARGUMENTS"),
    );
  }
  const table = attempts.length > 0 ? attemptTable(attempts.slice(0, limit)) : note("None.");
  return [
    h("h1", {}, "Optimizations"),
    fieldRow(
      textField("binary", "Binary", params, "a whole path"),
      textField("host", "Host", params, "any"),
    ),
    card("Attempts", h("div", { id: "attempts" }, table)),
    deploymentCard(deployments.slice(0, limit), note("None.")),
    Math.max(attempts.length, deployments.length) > limit && olderButton("limit", limit),
  ];
}

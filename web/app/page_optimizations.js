// The Optimizations page: every attempt, and the evidence of one.
"use strict";

/** @param {Params} params @returns {Promise<OptimizerRecords>} */
async function optimizerRecords(params) {
  const paths = ["standings", "attempts", "deployments"];
  const answers = await Promise.all(paths.map((path) => ask(`api/v1/${path}`, params)));
  return Object.assign({}, ...answers);
}

/** @param {Attempt} attempt */
function intervalText({ speedup_low: low, speedup_high: high }) {
  return low === null || high === null ? "" : `${changeText(low)} to ${changeText(high)}`;
}

/** @param {number | null} id */
function attemptLink(id) {
  return id ? h("a", { href: addressOf("optimizations", { attempt: String(id) }) }, `#${id}`) : "";
}

/** @param {Attempt[]} attempts */
function attemptTable(attempts) {
  const hasHosts = attempts.some(({ host }) => host !== attempts[0].host);
  return dataTable(attempts, [
    { heading: "Attempt", cell: (row) => attemptLink(row.id) },
    { heading: "Time", cell: (row) => timeText(row.time) },
    { heading: "Binary", cell: (row) => pathCell(row.binary) },
    hasHosts && { heading: "Host", cell: (row) => row.host },
    { heading: "Verdict", cell: (row) => badge(row.verdict) },
    numberColumn("Speedup", (row) => row.speedup !== null && changeText(row.speedup)),
    numberColumn("95% interval", intervalText),
    { heading: "Reason", kind: "prose", cell: (row) => nameCell(row.reason || "") },
  ]);
}

/** @param {Deployment[]} deployments */
function deploymentCard(deployments) {
  const table = dataTable(deployments, [
    { heading: "Attempt", cell: (row) => attemptLink(row.attempt_id) },
    { heading: "Time", cell: (row) => timeText(row.time) },
    { heading: "Binary", cell: (row) => pathCell(row.binary) },
    { heading: "Action", cell: (row) => badge(row.action) },
    { heading: "Host", cell: (row) => row.host },
    { heading: "Reason", kind: "prose", cell: (row) => nameCell(row.reason || "") },
  ]);
  const command = h("code", {}, "perfsmith deploy PATH");
  const none = note("None. ", command, " installs an accepted candidate.");
  return card("Deployments and rollbacks", deployments.length > 0 ? table : none);
}

/** @param {AttemptDetails} attempt */
function pairPlots({ pairs, speedup, speedup_low: low, speedup_high: high }) {
  const ends = [0, pairs.length + 1];
  /** @param {(pair: TimePair) => number} valueOf */
  const points = (valueOf) => pairs.map((pair, index) => ({ x: index + 1, y: valueOf(pair) }));
  /** @param {string} label @param {number | null} y @param {string} colour */
  const level = (label, y, colour) =>
    y === null ? [] : [{ label, colour, isLine: true, points: ends.map((x) => ({ x, y })) }];
  const x = { title: "Pair of runs", format: String, more: { min: ends[0], max: ends[1] } };
  const times = pointPlot(
    "The time of each run",
    [
      { label: "original", points: points((pair) => pair.original_seconds) },
      { label: "candidate", points: points((pair) => pair.candidate_seconds) },
    ],
    x,
    { title: "Time", format: secondsText, more: { beginAtZero: true } },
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

/** @param {string} title @param {string | null} text @param {boolean} isOpen */
function logCard(title, text, isOpen) {
  const log = h("pre", { tabindex: 0 }, text);
  return text && card("", h("details", { open: isOpen }, h("summary", {}, title), log));
}

/** @param {AttemptDetails} attempt */
function attemptCard(attempt) {
  const href = attempt.profile_id && addressOf("profile", { id: String(attempt.profile_id) });
  const figures = figureRow([
    ["verdict", badge(attempt.verdict)],
    ["speedup", attempt.speedup === null ? "not timed" : changeText(attempt.speedup)],
    ["95% interval", intervalText(attempt) || "–"],
    ["pairs of runs", String(attempt.pairs.length)],
  ]);
  const facts = factList([
    ["Reason", attempt.reason],
    ["Time", `${timeText(attempt.time)} on ${attempt.host}`],
    ["Profile", href ? h("a", { href }, attempt.profile) : attempt.profile],
    ["Timing", attempt.timing],
    ["BOLT", [attempt.bolt_version, attempt.bolt_flags].filter(Boolean).join(" ")],
    ["Original", attempt.original_hash],
    ["Candidate", attempt.candidate_hash],
  ]);
  return card("", figures, facts);
}

/** @param {string} id */
async function attemptView(id) {
  /** @type {AttemptDetails} */
  const attempt = await ask("api/v1/attempt", { id });
  const { deployments } = await optimizerRecords({ binary: attempt.binary });
  const hash = attempt.candidate_hash;
  const own = deployments.filter(
    (one) => one.attempt_id === attempt.id || (hash && one.candidate_hash === hash),
  );
  return [
    h("a", { class: "back", href: addressOf("optimizations") }, "← Optimizations"),
    h("h1", {}, `Attempt #${attempt.id}: ${attempt.binary}`),
    attemptCard(attempt),
    attempt.pairs.length > 0 && pairPlots(attempt),
    deploymentCard(own),
    logCard("Output of the test or hook", attempt.test_output, true),
    logCard("BOLT's log", attempt.bolt_log, false),
    logCard("BOLT's estimate of what changed", attempt.dyno_stats, false),
  ];
}

/** @param {Params} params @returns {Promise<Child>} */
async function optimizationsPage(params) {
  if (params.attempt) return attemptView(params.attempt);
  const MOST_ROWS = 10000;
  const limit = Math.min(Number(params.limit) || TABLE_ROWS, MOST_ROWS);
  const question = { ...pick(params, ["binary", "host"]), limit: String(limit) };
  const { attempts, deployments } = await optimizerRecords(question);
  if (attempts.length === 0 && deployments.length === 0) {
    return emptyState(
      "Nothing has been optimized yet",
      "Give the optimizer a command to make faster. Every attempt shows here, with its evidence.",
      "perfsmith optimize -- ./program ARGUMENTS",
    );
  }
  const mayHaveMore = limit < MOST_ROWS && Math.max(attempts.length, deployments.length) === limit;
  const showMore = () => goWith({ limit: String(4 * limit) });
  return [
    h("h1", {}, "Optimizations"),
    card("Attempts", attemptTable(attempts)),
    deploymentCard(deployments),
    mayHaveMore && h("button", { id: "more", onclick: showMore }, "Show older ones"),
  ];
}

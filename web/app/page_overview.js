// The Overview page: the store's history, its hottest binaries and its recordings.
"use strict";

const OVERVIEW_ROWS = 20;

/** The last that the daemon said of a binary, or that was done to it.
 * @param {string} binary @param {OptimizerRecords} records @returns {Child} */
function standingCell(binary, { standings, attempts, deployments }) {
  const isOwn = (/** @type {{binary: string}} */ record) => record.binary === binary;
  const attempt = attempts.find(isOwn);
  const latest = [
    ...standings.filter(isOwn).map((one) => ({ ...one, word: one.state })),
    ...deployments.filter(isOwn).map((one) => ({ ...one, word: one.action })),
    ...(attempt ? [{ ...attempt, word: attempt.verdict }] : []),
  ].sort((a, b) => Date.parse(b.time) - Date.parse(a.time))[0];
  if (!latest) return h("span", { class: "note" }, binary.startsWith("/") ? "not tried" : "");
  const href = attempt && addressOf("optimizations", { attempt: String(attempt.id) });
  return [
    badge(latest.word),
    attempt && h("a", { href }, attempt.speedup === null ? "details" : changeText(attempt.speedup)),
    h("span", { class: "note", title: latest.reason }, " ", latest.reason),
  ];
}

/** Whether it is an event that record and the daemon sample. @param {string} event */
function isOfCpu(event) {
  return event === "cpu-clock" || event === "cycles";
}

/** Builds of one path together, largest first. @param {BinaryRow[]} rows */
function hottestBinaries(rows) {
  const totals = [...groupBy(rows, (row) => row.binary)].map(([binary, builds]) => ({
    binary,
    self: sum(builds.map((build) => build.self)),
  }));
  return totals.sort((a, b) => b.self - a.self);
}

/** @param {{binary: string, self: number}[]} binaries @param {string} unit @param {Params} range
 * @param {OptimizerRecords} records */
function binaryTable(binaries, unit, range, records) {
  const whole = sum(binaries.map((row) => row.self));
  return dataTable(binaries.slice(0, OVERVIEW_ROWS), [
    numberColumn("Share", (row) => shareCell((100 * row.self) / whole)),
    ifRoom(numberColumn("Self", (row) => quantityText(row.self, unit))),
    {
      heading: "Binary",
      kind: "name",
      cell: ({ binary }) => nameCell(binary, addressOf("profile", { ...range, binary })),
    },
    { heading: "Optimizer", kind: "prose", cell: (row) => standingCell(row.binary, records) },
  ]);
}

/** @param {StoredProfile[]} profiles */
function recordingTable(profiles) {
  return dataTable(profiles.slice(0, OVERVIEW_ROWS), [
    numberColumn("Id", (row) => String(row.id)),
    { heading: "Started", cell: (row) => timeText(row.start_time) },
    ifRoom(
      numberColumn("Length", ({ duration_seconds: length }) => length > 0 && secondsText(length)),
    ),
    ifRoom(numberColumn("Samples", (row) => row.samples > 0 && countText(row.samples))),
    {
      heading: "Name",
      kind: "name",
      cell: (row) => nameCell(row.name || row.kind, addressOf("profile", { id: String(row.id) })),
    },
    { heading: "Host", cell: (row) => row.host },
  ]);
}

/** The end of that second, in milliseconds. @param {string} time */
function endOf(time) {
  return Date.parse(time) + 1000;
}

/** @param {number} since @param {number} until @returns {Params} */
function rangeOf(since, until) {
  return { since: timeParameter(since), until: timeParameter(Math.ceil(until / 1000) * 1000) };
}

/** @param {number} since @param {number} until @param {Params} range */
function rangeLinks(since, until, range) {
  const earlier = rangeOf(Math.max(2 * since - until, 1000), since);
  const diff = addressOf("diff", {
    ...range,
    base_since: earlier.since,
    base_until: earlier.until,
  });
  const profile = addressOf("profile", range);
  const span = `${timeText(since)} to ${timeText(until)}. Drag to choose a range.`;
  return fieldRow(
    h("span", { class: "note grow" }, span),
    h("a", { id: "to-profile", class: "button", href: profile }, "Profile this range"),
    h("a", { id: "to-diff", class: "button", href: diff }, "Compare with the range before"),
  );
}

/** @param {Params} params @param {{first_time: string, last_time: string}} extent */
async function historyViews(params, extent) {
  /** @type {[TimelineAnswer, OptimizerRecords]} */
  const [timeline, records] = await Promise.all([
    ask("api/v1/timeline", pick(params, ["since", "until", "host", "service"])),
    optimizerRecords(pick(params, ["host"])),
  ]);
  const events = [...groupBy(timeline.rows, (row) => row.event)]
    .map(([name, rows]) => ({ name, rows, samples: sum(rows.map((row) => row.samples)) }))
    .sort((a, b) => Number(isOfCpu(b.name)) - Number(isOfCpu(a.name)) || b.samples - a.samples);
  if (events.length === 0) return emptyState("No samples in this range", "Choose a longer one.");
  const { name: event, rows } = events.find(({ name }) => name === params.event) || events[0];

  const since = Date.parse(timeline.since_time || extent.first_time);
  const until = timeline.until_time ? Date.parse(timeline.until_time) : endOf(extent.last_time);
  const binaries = hottestBinaries(rows);
  const coloured = binaries.slice(0, SERIES_COLOURS.length).map((row) => row.binary);
  const step = timeline.step_seconds * 1000;
  const choose = (/** @type {number} */ from, /** @type {number} */ to) =>
    goWith(rangeOf(Math.floor(from / step) * step, Math.ceil(to / step) * step));
  const range = { ...rangeOf(since, until), event, ...pick(params, ["host", "service"]) };
  return [
    card(
      "Use by binary",
      fieldRow(eventField(events, event)),
      timelinePlot({ ...timeline, rows }, coloured, [since, until], choose),
      rangeLinks(since, until, range),
    ),
    card("Hottest binaries", binaryTable(binaries, rows[0].unit, range, records)),
  ];
}

/** @param {Params} params */
function rangeSwitch(params) {
  const presets = { "15 min": "15m", "1 hour": "1h", "1 day": "1d", "1 week": "1w", All: "" };
  const chosen = params.until ? null : params.since || "";
  return switchField(
    "range",
    Object.entries(presets).map(([text, since]) => [text, { since, until: "" }, since === chosen]),
  );
}

/** @param {Params} params @returns {Promise<Child>} */
async function overviewPage(params) {
  const [extent, profiles] = await Promise.all([ask("api/v1/extent"), storedProfiles()]);
  if (!extent.last_time) return noProfilesYet();
  const fields = fieldRow(
    rangeSwitch(params),
    textField("since", "From", params, "the start"),
    textField("until", "To", params, "now"),
    textField("host", "Host", params, "any"),
    textField("service", "Service", params, "any"),
  );
  return [
    h("h1", {}, "Overview"),
    fields,
    await historyViews(params, extent).catch(failure),
    profiles.length > 0 && card("Latest recordings and imports", recordingTable(profiles)),
  ];
}

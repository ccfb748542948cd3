// The Profile page: a flame graph above a table.
"use strict";

/** @param {ReportRow} row @param {string} by @param {Params} params */
function reportRowAddress(row, by, params) {
  if (by === "function" || by === "line") {
    return codeAddress(params, row.function || row.name, row.binary);
  }
  const value = by === "binary" ? row.binary : row.tid || row.command;
  return hasServer && value ? addressOf("profile", { ...params, [by]: String(value) }) : "";
}

/** @param {ReportRow[]} rows @param {string} by @param {string} unit @param {Params} params
 * @returns {(TableColumn<ReportRow> | false)[]} */
function reportColumns(rows, by, unit, params) {
  const isInBinary = by === "function" || by === "line";
  return [
    numberColumn("Self %", (row) => shareCell(row.self_percent), "self"),
    ifRoom(numberColumn("Self", (row) => quantityText(row.self, unit))),
    by !== "thread" && numberColumn("Total %", (row) => shareCell(row.total_percent), "total"),
    by !== "thread" && ifRoom(numberColumn("Total", (row) => quantityText(row.total, unit))),
    rows.some((row) => row.calls) && numberColumn("Calls", (row) => countText(row.calls || 0)),
    {
      heading: capitalised(by),
      kind: "name",
      sort: "name",
      cell: (row) => nameCell(row.name, reportRowAddress(row, by, params)),
    },
    isInBinary && { heading: "Binary", sort: "binary", cell: (row) => pathCell(row.binary) },
  ];
}

/** The table, which asks again by itself when it is sorted, searched or lengthened.
 * @param {Params} selection @param {string} unit */
function reportTable(selection, unit) {
  const element = h("div", { id: "rows" });
  const askRows = onlyLatest(ask);
  let limit = TABLE_ROWS;
  /** @param {string} sort @param {boolean} isReversed */
  function change(sort, isReversed) {
    remember({ sort, reverse: isReversed ? "1" : "" });
    refresh();
  }
  function showMore() {
    limit *= 4;
    refresh();
  }
  async function update() {
    const { params } = currentAddress();
    const by = params.by || "function";
    const question = { ...selection, ...pick(params, ["sort", "reverse", "search"]), by };
    /** @type {ReportAnswer} */
    const answer = await askRows("api/v1/report", { ...question, limit: String(limit) });
    const order = { sort: params.sort || "self", isReversed: Boolean(params.reverse), change };
    refill(
      element,
      dataTable(answer.rows, reportColumns(answer.rows, by, unit, selection), order),
      answer.rows.length === 0 && note("No name holds that text."),
      moreButton(answer.left_out, showMore),
    );
  }
  const refresh = () => update().catch((error) => fill(element, failure(error)));
  return { element, refresh };
}

/** @param {ProfileAnswer} profile @param {ProfileEvent} event */
function profileSummary(profile, { name, total, unit, samples }) {
  const parts = [
    `${name}: ${quantityText(total, unit)}`,
    samples !== null && samples !== total && `${countText(samples)} samples`,
    profile.lost_samples > 0 && `${countText(profile.lost_samples)} lost`,
    profile.duration_seconds > 0 && `over ${secondsText(profile.duration_seconds)}`,
    timeText(profile.start_time),
    profile.facts.host,
  ];
  return note(parts.filter(Boolean).join(" · "));
}

/** @param {ProfileAnswer} profile */
function factsCard({ facts }) {
  const named = Object.entries(facts).map(
    ([name, value]) => /** @type {[string, Child]} */ ([capitalised(name), value]),
  );
  return named.length > 0 && card("About the run", factList(named));
}

/** @param {Params} params */
function groupingSwitch(params) {
  const keys = ["function", "binary", "thread", ...(hasServer ? ["line"] : [])];
  return switchField(
    "by",
    keys.map((by) => [
      capitalised(by),
      { by, sort: "", reverse: "" },
      by === (params.by || "function"),
    ]),
  );
}

/** @param {Params} params @param {ProfileAnswer} profile */
async function profileViews(params, profile) {
  if (profile.events.length === 0 && profile.has_branches) {
    const command = `perfsmith export ${params.id ? `store:${params.id}` : "INPUT"} --to bolt`;
    const explanation = "This profile was taken for BOLT, and has no samples of time to draw.";
    return emptyState("Only branches", explanation, command);
  }
  if (profile.events.length === 0) {
    return emptyState(
      "No samples",
      "Choose another range or fewer filters, or record a program that is busy.",
      "perfsmith record -g -- ./program",
    );
  }
  const event = chosenEvent(profile.events, params);
  const selection = { ...pick(params, SELECTION), event: event.name };
  const askFlame = (/** @type {Params} */ more) =>
    ask("api/v1/flame", { ...selection, bottom_up: params.bottom_up, ...more });
  const table = reportTable(selection, event.unit);
  const [whole] = await Promise.all([askFlame({}), table.refresh()]);
  const flame = new FlameView(whole, params, askFlame, (what) =>
    codeAddress(selection, what.name, what.binary),
  );
  const search = (/** @type {string} */ text) => {
    flame.search(text);
    table.refresh();
  };
  const controls = fieldRow(
    eventField(profile.events, event.name),
    directionSwitch(params),
    hasServer && checkField("inline", "Inlined functions", params),
    searchField(params, search),
  );
  return [
    profileSummary(profile, event),
    card("", controls, flame.element),
    card("", fieldRow(h("span", { class: "note" }, "By"), groupingSwitch(params)), table.element),
    (params.id || site.shows === "file") && factsCard(profile),
  ];
}

/** The newest recording, or else the last hour of history; null for an empty store.
 * @param {StoredProfile[]} profiles @returns {Promise<Params | null>} */
async function usualSelection(profiles) {
  const { last_time: last } = await ask("api/v1/extent");
  if (!last) return null;
  const newest = profiles[0];
  if (newest && endOf(newest.start_time) + (newest.duration_seconds + 1) * 1000 >= endOf(last)) {
    return { id: String(newest.id) };
  }
  return rangeOf(endOf(last) - 3600e3, endOf(last));
}

/** @param {Params} params @returns {Promise<Child>} */
async function profilePage(params) {
  const profiles = await storedProfiles();
  if (site.shows === "store" && !params.id && !params.since && !params.until) {
    const usual = await usualSelection(profiles);
    if (!usual) return noProfilesYet();
    remember(usual);
    params = { ...params, ...usual };
  }
  const views = await ask("api/v1/profile", pick(params, SELECTION))
    .then((profile) => profileViews(params, profile))
    .catch(failure);
  return [
    h("h1", {}, site.shows === "store" ? "Profile" : site.title),
    site.shows === "store" && sourceFields("Show", "", profiles, params),
    hasServer && filterFields(params),
    views,
  ];
}

// The Diff page: what changed between two ranges or profiles.
"use strict";

/** @param {DiffRow} row */
function diffChangeText(row) {
  if (!row.before || !row.after) return row.after ? "new" : "gone";
  const ofShares = row.compared === "shares";
  const ratio = ofShares ? row.after_percent / row.before_percent : row.after / row.before;
  return changeText(ratio - 1);
}

/** @param {DiffAnswer} diff @param {string} search */
function diffTable(diff, search) {
  const rows = diff.rows.filter((row) => row.name.toLowerCase().includes(search.toLowerCase()));
  return dataTable(rows, [
    { heading: "Verdict", cell: (row) => badge(row.verdict) },
    numberColumn("Before", (row) => quantityText(row.before, diff.unit)),
    numberColumn("After", (row) => quantityText(row.after, diff.unit)),
    numberColumn("Change", diffChangeText),
    numberColumn("Before %", (row) => shareCell(row.before_percent)),
    numberColumn("After %", (row) => shareCell(row.after_percent)),
    { heading: "Function", kind: "name", cell: (row) => nameCell(row.name) },
    { heading: "Binary", cell: (row) => pathCell(row.binary) },
  ]);
}

/** @param {Params} params */
async function diffViews(params) {
  /** @type {ProfileAnswer} */
  const { events } = await ask("api/v1/profile", pick(params, SELECTION));
  if (events.length === 0)
    return emptyState("No samples", "Choose another range or fewer filters.");
  if (site.shows === "store") {
    const { base_id: id, base_since: since, base_until: until } = params;
    const before = await ask("api/v1/profile", { ...pick(params, SELECTION), id, since, until });
    if (before.events.length === 0) return emptyState("No samples before", "Choose another range.");
  }
  const event = chosenEvent(events, params).name;
  const selection = { ...pick(params, [...SELECTION, ...BASELINE, "compare", "total"]), event };
  const askFlame = (/** @type {Params} */ more) =>
    ask("api/v1/diff-flame", { ...selection, bottom_up: params.bottom_up, ...more });
  const limit = Number(params.limit) || TABLE_ROWS;
  /** @type {DiffAnswer} */
  const diff = await ask("api/v1/diff", { ...selection, limit: String(limit) });
  const flame = new FlameView(await askFlame({}), params, askFlame, () => "");
  const rows = h("div", { id: "rows" }, diffTable(diff, params.search || ""));
  const search = (/** @type {string} */ text) => {
    flame.search(text);
    fill(rows, diffTable(diff, text));
  };
  const ways = [["", "whichever fits"], ["amounts"], ["shares"]];
  const controls = fieldRow(
    eventField(events, event),
    hasServer && selectField("compare", "Compare", ways, params.compare),
    directionSwitch(params),
    hasServer && checkField("total", "Totals, not self", params),
    searchField(params, search),
  );
  const key = "Widths are after. Red grew, blue shrank, grey is within sampling noise.";
  const showMore = () => goWith({ limit: String(4 * limit) });
  return [
    h("p", { id: "summary" }, diff.summary),
    card("", controls, flame.element, note(key)),
    card("", rows, hasServer && moreButton(diff.left_out, showMore)),
  ];
}

/** @param {Params} params @returns {Promise<Child>} */
async function diffPage(params) {
  if (site.shows === "file" && !site.has_baseline) {
    return emptyState(
      "Nothing to compare with",
      "Name the earlier profile as the baseline.",
      "perfsmith serve AFTER --baseline BEFORE",
      "perfsmith export AFTER --baseline BEFORE --to html -o diff.html",
    );
  }
  const profiles = await storedProfiles();
  const isChosen = () => site.has_baseline || BASELINE.some((name) => params[name]);
  if (!isChosen() && !params.id && !params.since && profiles.length > 1) {
    remember({ base_id: String(profiles[1].id), id: String(profiles[0].id) });
    params = currentAddress().params;
  }
  const views = isChosen()
    ? await diffViews(params).catch(failure)
    : emptyState(
        "Choose what to compare",
        "Give a recording or a range as Before, or record a program before and after a change.",
        "perfsmith record -g -- ./program",
      );
  return [
    h("h1", {}, "Diff"),
    site.shows === "store" && sourceFields("Before", "base_", profiles, params),
    site.shows === "store" && sourceFields("After", "", profiles, params),
    hasServer && filterFields(params),
    views,
  ];
}

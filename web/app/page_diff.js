// The Diff page: what changed between two ranges or profiles.
"use strict";

/** @param {DiffRow} row */
function diffChangeText(row) {
  if (!row.before || !row.after) return row.after ? "new" : "gone";
  const ofShares = row.compared === "shares";
  const ratio = ofShares ? row.after_percent / row.before_percent : row.after / row.before;
  return changeText(ratio - 1);
}

/** Names lose their builds' suffixes in a diff, so a row leads to a search of the later profile.
 * @param {DiffRow} row @param {Params} selection */
function diffRowAddress({ name, after }, selection) {
  const params = { ...pick(selection, [...SELECTION, "event"]), search: name };
  return after > 0 ? addressOf("profile", params) : "";
}

/** @param {DiffAnswer} diff @param {Params} selection */
function diffTable(diff, selection) {
  return dataTable(diff.rows, [
    { heading: "Verdict", cell: (row) => badge(row.verdict) },
    numberColumn("Before", (row) => quantityText(row.before, diff.unit)),
    numberColumn("After", (row) => quantityText(row.after, diff.unit)),
    numberColumn("Change", diffChangeText),
    ifRoom(numberColumn("Before %", (row) => shareCell(row.before_percent))),
    ifRoom(numberColumn("After %", (row) => shareCell(row.after_percent))),
    {
      heading: "Function",
      kind: "name",
      cell: (row) => nameCell(row.name, diffRowAddress(row, selection)),
    },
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
  const askDiff = onlyLatest(ask);
  const rows = h("div", { id: "rows" });
  const limit = Number(params.limit) || TABLE_ROWS;
  /** @param {string | undefined} search */
  async function showRows(search) {
    /** @type {DiffAnswer} */
    const answer = await askDiff("api/v1/diff", { ...selection, search, limit: String(limit) });
    fill(
      rows,
      diffTable(answer, selection),
      answer.rows.length === 0 && note("No name holds that text."),
      moreButton(answer.left_out, () => goWith({ limit: String(4 * limit) })),
    );
    return answer;
  }
  const diff = await showRows(params.search);
  const flame = new FlameView(await askFlame({}), params, askFlame, () => "");
  const search = (/** @type {string} */ text) => {
    flame.search(text);
    showRows(text).catch((error) => fill(rows, failure(error)));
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
  return [
    h("p", { id: "summary" }, diff.summary),
    card("", controls, flame.element, note(key)),
    card("", rows),
  ];
}

/** The two newest recordings of one program: others may not even have an event in common.
 * @param {StoredProfile[]} profiles @returns {Params | undefined} */
function usualPair(profiles) {
  const recordings = profiles.filter(({ kind }) => kind === "recording");
  const byProgram = groupBy(recordings, ({ name }) => lastPart((name || "").split(" ")[0]));
  const [after, before] = [...byProgram.values()].find((runs) => runs.length > 1) || [];
  return after && { base_id: String(before.id), id: String(after.id) };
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
  const pair = !isChosen() && !params.id && !params.since && usualPair(profiles);
  if (pair) {
    remember(pair);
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

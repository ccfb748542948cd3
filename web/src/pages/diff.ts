// The Diff page: what changed between two ranges or profiles.
import type { DiffEvents, DiffRow, StoredProfile } from "../api/answers";
import { ask, hasServer } from "../api/ask";
import { type Params, pick } from "../api/params";
import { directionSwitch, FlameView } from "../flame/view";
import { addressOf, pin } from "../ui/address";
import { badge, card, type Child, emptyState, failure, h, note } from "../ui/dom";
import { checkField, fieldRow, searchField, selectField } from "../ui/fields";
import { groupBy, percentChangeText, quantityText, type ShortName, shortNames } from "../ui/format";
import { rowList } from "../ui/row_list";
import { dataTable, ifRoom, nameCell, numberColumn, pathCell, shareCell } from "../ui/table";
import {
  BASELINE,
  eventField,
  filterFields,
  namesOf,
  noSamples,
  SELECTION,
  selectionNote,
  sourceFields,
  storedProfiles,
  warningsOf,
} from "./selection";
import { command, showsStore, site } from "./site";

function diffChangeText({ after, change_percent: percent }: DiffRow) {
  return percent === null ? (after ? "new" : "gone") : percentChangeText(percent);
}

/** An amount or, where rates are compared, what it comes to in each second. */
function amountText(value: number, unit: string, seconds: number | null) {
  const LEAST_WITHOUT_DECIMALS = 100;
  if (!seconds) return quantityText(value, unit);
  const rate = value / seconds;
  const isSmall = rate < LEAST_WITHOUT_DECIMALS && unit === "count";
  return `${isSmall ? +rate.toPrecision(3) : quantityText(Math.round(rate), unit)}/s`;
}

/** Names lose their builds' suffixes in a diff, so a row leads to a search of the later profile. */
function diffRowAddress({ name, after }: DiffRow, selection: Params) {
  const params = { ...pick(selection, [...SELECTION, "event"]), search: name };
  return after > 0 ? addressOf("profile", params) : "";
}

function diffTable(rows: DiffRow[], unit: string, selection: Params, shortName: ShortName) {
  return dataTable(rows, [
    { heading: "Verdict", cell: (row) => badge(row.verdict) },
    numberColumn("Before", (row) => amountText(row.before, unit, row.before_seconds)),
    numberColumn("After", (row) => amountText(row.after, unit, row.after_seconds)),
    numberColumn("Change", diffChangeText),
    ifRoom(numberColumn("Before %", (row) => shareCell(row.before_percent))),
    ifRoom(numberColumn("After %", (row) => shareCell(row.after_percent))),
    {
      heading: "Function",
      kind: "name",
      cell: (row) => nameCell(row.name, diffRowAddress(row, selection)),
    },
    { heading: "Binary", cell: (row) => pathCell(row.binary, shortName) },
  ]);
}

function nothingToCompare(both: DiffEvents, event: string | undefined) {
  const { before_events: before, after_events: after, events } = both;
  if (after.length === 0)
    return emptyState("No samples after", "Choose another range or fewer filters.");
  if (before.length === 0)
    return emptyState("No samples before", "Choose another range or fewer filters.");
  if (events.length > 0) return noSamples(event);
  const [earlier, later] = [before, after].map((side) => namesOf(side).join(", "));
  return emptyState(
    "No event in common",
    `Before has ${earlier}, and after has ${later}. Choose other profiles.`,
  );
}

async function comparisonViews(params: Params, selection: Params, fields: Child) {
  const question = { ...selection, total: params.total };
  const askFor = (more: Params) =>
    ask("v1/diff-flame", { ...selection, bottom_up: params.bottom_up, ...more });
  const [diff, first] = await Promise.all([ask("v1/diff", question), askFor({})]);
  const shortName = shortNames(diff.binaries);
  const table = rowList({
    ask: async (more) => (more.limit ? ask("v1/diff", { ...question, ...more }) : diff),
    draw: (rows) => diffTable(rows, diff.unit, selection, shortName),
    nameOf: (row) => row.name,
    none: "No samples.",
  });
  await table.refresh();
  const { before_seconds = null, after_seconds = null } = diff.rows[0] || {};
  const flame = new FlameView(first, params, {
    askFor,
    addressOfCode: () => "",
    shortName,
    amountText: (value, isBefore) =>
      amountText(value, diff.unit, isBefore ? before_seconds : after_seconds),
  });
  const search = (text: string) => {
    flame.search(text);
    table.refresh();
  };
  const controls = fieldRow(
    fields,
    directionSwitch(params),
    checkField("total", "Totals, not self", params),
    searchField(params, search),
  );
  const key = "Widths are after. Red grew, blue shrank, grey is within sampling noise.";
  return [
    h("p", { id: "summary" }, diff.summary),
    card("", controls, flame.element, note(key)),
    card("", table.element),
  ];
}

async function diffViews(params: Params) {
  const sides = pick(params, [...SELECTION, ...BASELINE]);
  const both = await ask("v1/diff-events", sides);
  const event: string | undefined = params.event || both.events[0];
  pin(params, { event });
  const events = eventField(both.events, event);
  if (both.before_events.length === 0 || !both.events.includes(event)) {
    return [fieldRow(events), nothingToCompare(both, event)];
  }
  const ways = [["", "whichever fits"], ["amounts"], ["rates", "amounts a second"], ["shares"]];
  const fields = [events, selectField("compare", "Compare", ways, params.compare)];
  const selection = { ...sides, event, compare: params.compare };
  return comparisonViews(params, selection, fields).catch((error) => [
    fieldRow(fields),
    failure(error),
  ]);
}

/** The two newest recordings of one program: others may not even have an event in common. */
function usualPair(profiles: StoredProfile[]): Params | undefined {
  const recordings = profiles.filter(({ kind }) => kind === "recording");
  const byProgram = groupBy(
    recordings,
    ({ host, name }) => `${host} ${(name || "").split(" ")[0]}`,
  );
  const [after, before] = [...byProgram.values()].find((runs) => runs.length > 1) || [];
  return after && { base_id: String(before.id), id: String(after.id) };
}

export async function diffPage(params: Params): Promise<Child> {
  if (!showsStore() && !site.has_baseline) {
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
  if (pair) pin(params, pair);
  const views = isChosen()
    ? await diffViews(params).catch(failure)
    : emptyState(
        "Choose what to compare",
        "Give a recording or a range as Before, or record a program before and after a change.",
        command("record", "-g", "--", "./program"),
      );
  return [
    h("h1", {}, "Diff"),
    showsStore() && sourceFields("Before", "base_", profiles, params),
    showsStore() && sourceFields("After", "", profiles, params),
    hasServer && filterFields(params),
    selectionNote(),
    isChosen() && (await warningsOf(pick(params, [...SELECTION, ...BASELINE]))),
    views,
  ];
}

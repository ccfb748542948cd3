// The Profile page: a flame graph above a table.
import type { ProfileAnswer, ProfileEvent, ReportRow, StoredProfile } from "../api/answers";
import { ask, hasServer } from "../api/ask";
import { type Params, pick } from "../api/params";
import { directionSwitch, FlameView } from "../flame/view";
import { addressOf, pin } from "../ui/address";
import { card, type Child, emptyState, factList, failure, h } from "../ui/dom";
import { checkField, fieldRow, searchField, switchField } from "../ui/fields";
import {
  capitalised,
  countText,
  lastPart,
  quantityText,
  secondsText,
  type ShortName,
  shortNames,
  timeText,
} from "../ui/format";
import { rowList } from "../ui/row_list";
import {
  dataTable,
  ifRoom,
  nameCell,
  numberColumn,
  pathCell,
  shareCell,
  type TableColumn,
} from "../ui/table";
import {
  chooseEvent,
  codeAddress,
  endOf,
  eventField,
  filterFields,
  namesOf,
  noProfilesYet,
  noSamples,
  rangeOf,
  SELECTION,
  selectionNote,
  sourceFields,
  storedProfiles,
  warningsOf,
} from "./selection";
import { command, showsStore, site } from "./site";
import { tracksCard } from "./tracks";

type ProfileView = { selection: Params; by: string; unit: string; shortName: ShortName };

function reportRowAddress(row: ReportRow, { selection, by }: ProfileView) {
  if (by === "function") return codeAddress(selection, row.name, row.binary);
  if (by === "line") {
    // A line belongs to the innermost function there, which may be an inlined one.
    const more = row.line ? { inline: "1", at: `${row.file}:${row.line}` } : {};
    return codeAddress(selection, row.function || row.name, row.binary, more);
  }
  const value = by === "binary" ? row.binary : row.tid || row.command;
  return hasServer && value ? addressOf("profile", { ...selection, [by]: String(value) }) : "";
}

function reportColumns(rows: ReportRow[], view: ProfileView): (TableColumn<ReportRow> | false)[] {
  const { by, unit, shortName } = view;
  const isInBinary = by === "function" || by === "line";
  const shortSource = shortNames(rows.map((row) => row.file || null));
  const text = (row: ReportRow) =>
    row.file && row.line ? `${shortSource(row.file)}:${row.line}` : row.name;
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
      cell: (row) => nameCell(text(row), reportRowAddress(row, view), row.name),
    },
    by === "line" &&
      ifRoom({ heading: "Function", kind: "name", cell: (row) => nameCell(row.function || "") }),
    isInBinary && {
      heading: "Binary",
      sort: "binary",
      cell: (row) => pathCell(row.binary, shortName),
    },
  ];
}

function reportList(view: ProfileView) {
  return rowList<ReportRow>({
    ask: (more) => ask("v1/report", { ...view.selection, by: view.by, ...more }),
    draw: (rows, order) => dataTable(rows, reportColumns(rows, view), order),
    nameOf: (row) => row.name,
    orders: {
      self: (left, right) => right.self - left.self,
      total: (left, right) => right.total - left.total,
      name: (left, right) => left.name.localeCompare(right.name),
      binary: (left, right) => lastPart(left.binary).localeCompare(lastPart(right.binary)),
    },
    none: "No samples.",
  });
}

function profileSummary(profile: ProfileAnswer, { name, total, unit, samples }: ProfileEvent) {
  const parts = [
    `${name}: ${quantityText(total, unit)}`,
    samples !== null && samples !== total && `${countText(samples)} samples`,
    profile.lost_samples > 0 && `${countText(profile.lost_samples)} lost`,
    profile.duration_seconds > 0 && `over ${secondsText(profile.duration_seconds)}`,
    timeText(profile.start_time),
    profile.facts.host,
  ];
  return h("p", { id: "summary", class: "note" }, parts.filter(Boolean).join(" · "));
}

function factsCard({ facts }: ProfileAnswer) {
  const named = Object.entries(facts).map(([name, value]): [string, Child] => [
    capitalised(name),
    value,
  ]);
  return named.length > 0 && card("About the run", factList(named));
}

function groupingSwitch(params: Params) {
  const keys = ["function", "binary", "thread", "line"];
  return switchField(
    "by",
    keys.map((by) => [
      capitalised(by),
      { by, sort: "", reverse: "" },
      by === (params.by || "function"),
    ]),
  );
}

async function profileViews(params: Params, profile: ProfileAnswer) {
  if (profile.events.length === 0 && profile.has_branches) {
    const explanation = "This profile was taken for BOLT, and has no samples of time to draw.";
    const input = params.id ? `store:${params.id}` : "INPUT";
    return emptyState("Only branches", explanation, command("export", input, "--to", "bolt"));
  }
  const { name, event } = chooseEvent(profile.events, params);
  const events = eventField(namesOf(profile.events), name);
  const tracks = name && (await tracksCard(params, name));
  if (!event) return [tracks, fieldRow(events), noSamples(name)];
  const selection = { ...pick(params, SELECTION), event: event.name };
  const shortName = shortNames(profile.binaries);
  const askFor = (more: Params) =>
    ask("v1/flame", { ...selection, bottom_up: params.bottom_up, ...more });
  const table = reportList({ selection, by: params.by || "function", unit: event.unit, shortName });
  const [first] = await Promise.all([askFor({}), table.refresh()]);
  const flame = new FlameView(first, params, {
    askFor,
    addressOfCode: (what) => codeAddress(selection, what.name, what.binary),
    shortName,
    amountText: (value) => quantityText(value, event.unit),
  });
  const search = (text: string) => {
    flame.search(text);
    table.refresh();
  };
  const controls = fieldRow(
    events,
    directionSwitch(params),
    !site.is_inlined && checkField("inline", "Inlined functions", params),
    searchField(params, search),
  );
  return [
    profileSummary(profile, event),
    tracks,
    card("", controls, flame.element),
    card("", fieldRow(h("span", { class: "note" }, "By"), groupingSwitch(params)), table.element),
    (params.id || !showsStore()) && factsCard(profile),
  ];
}

/** The newest recording, or else the last hour of history; null for an empty store. */
async function usualSelection(profiles: StoredProfile[]): Promise<Params | null> {
  const { last_time: last } = await ask("v1/extent");
  if (!last) return null;
  const newest = profiles[0];
  if (newest && endOf(newest.start_time) + (newest.duration_seconds + 1) * 1000 >= endOf(last)) {
    return { id: String(newest.id) };
  }
  return rangeOf(endOf(last) - 3600e3, endOf(last));
}

export async function profilePage(params: Params): Promise<Child> {
  const profiles = await storedProfiles();
  if (showsStore() && !params.id && !params.since && !params.until) {
    const usual = await usualSelection(profiles);
    if (!usual) return noProfilesYet();
    pin(params, usual);
  }
  const views = await ask("v1/profile", pick(params, SELECTION))
    .then((profile) => profileViews(params, profile))
    .catch(failure);
  return [
    h("h1", {}, showsStore() ? "Profile" : site.title),
    showsStore() && sourceFields("Show", "", profiles, params),
    hasServer && filterFields(params),
    selectionNote(),
    await warningsOf(pick(params, SELECTION)),
    views,
  ];
}

// The Overview page: the store's history, its hottest binaries, their status and the recordings.
import type { Extent, HostStatus, HottestAnswer, HottestBinary } from "../api/answers";
import { ask } from "../api/ask";
import { type Params, pick } from "../api/params";
import { addressOf, goWith, pin } from "../ui/address";
import { badge, card, type Child, emptyState, failure, h, warningList } from "../ui/dom";
import { fieldRow, switchField, textField } from "../ui/fields";
import {
  changeText,
  countText,
  groupBy,
  quantityText,
  secondsText,
  shortNames,
  timeText,
} from "../ui/format";
import { SERIES_COLOURS } from "../ui/plot";
import { drawnRowList } from "../ui/row_list";
import {
  dataTable,
  ifRoom,
  moreButton,
  nameCell,
  numberColumn,
  olderButton,
  pathCell,
  shareCell,
} from "../ui/table";
import { attemptLink } from "./optimizations";
import { endOf, eventField, noProfilesYet, noSamples, rangeOf } from "./selection";
import { timelinePlot } from "./timeline_plot";

const OVERVIEW_ROWS = 20;

/** What `status` says here, and what the other hosts have told the store. */
async function askStatus(params: Params) {
  const { host, binaries, other_hosts, warnings } = await ask("v1/status", pick(params, ["host"]));
  const own = binaries.map((row) => ({ ...row, host }));
  const rows: HostStatus[] = [...own, ...other_hosts.map((row) => ({ ...row, isRemote: true }))];
  return { rows, warnings };
}

/** A replaced file keeps the record of a gain that it no longer has. */
function gainText({ state, speedup }: HostStatus) {
  return state === "deployed" && speedup !== null ? changeText(speedup) : "";
}

function stateCell(own: HostStatus[], showsHosts: boolean) {
  const MOST_NAMED = 2;
  return [...groupBy(own, (row) => row.state)].map(([state, rows]) => {
    const hosts = rows.map((row) => row.host);
    const where = hosts.length > MOST_NAMED ? `${hosts.length} hosts` : hosts.join(", ");
    const gains = new Set(rows.map(gainText));
    const words = [gains.size === 1 && gainText(rows[0]), showsHosts && `on ${where}`];
    return h("div", { title: rows[0].reason }, badge(state), words.filter(Boolean).join(" "));
  });
}

function attemptCell({ binary, attempt_id: id, verdict, reason }: HottestBinary) {
  if (!id) return binary.startsWith("/") && h("span", { class: "note" }, "none");
  return h("span", { title: reason }, attemptLink(id), ` ${verdict}`);
}

function binaryTable(hottest: HottestAnswer, range: Params, statuses: HostStatus[]) {
  const byBinary = groupBy(statuses, (row) => row.binary);
  const showsHosts = statuses.some((row) => row.isRemote);
  return dataTable(hottest.rows, [
    numberColumn("Share", (row) => shareCell(row.self_percent)),
    ifRoom(numberColumn("Self", (row) => quantityText(row.self, hottest.unit))),
    {
      heading: "Binary",
      kind: "name",
      cell: ({ binary }) => nameCell(binary, addressOf("profile", { ...range, binary })),
    },
    { heading: "Status", cell: (row) => stateCell(byBinary.get(row.binary) || [], showsHosts) },
    ifRoom({ heading: "Latest attempt", cell: attemptCell }),
  ]);
}

async function statusCard(statuses: HostStatus[], warnings: string[]) {
  const shortName = shortNames(statuses.map((row) => row.binary));
  const hasOthers = statuses.some((row) => row.isRemote);
  const list = await drawnRowList({
    id: "status",
    limit: ["statuses", OVERVIEW_ROWS],
    ask: async () => ({ rows: statuses, left_out: 0 }),
    draw: (rows) =>
      dataTable(rows, [
        { heading: "Host", cell: (row) => row.host },
        { heading: "Binary", cell: (row) => pathCell(row.binary, shortName) },
        {
          heading: "State",
          cell: (row) => [
            badge(row.state),
            row.state === "deployed" && row.checked === false && !row.given && badge("unchecked"),
          ],
        },
        numberColumn("Speedup", gainText),
        { heading: "Attempt", cell: (row) => attemptLink(row.attempt_id) },
        hasOthers && {
          heading: "As of",
          cell: (row) => (row.isRemote ? timeText(row.noted_time) : "now"),
        },
        { heading: "Why", kind: "prose", cell: (row) => nameCell(row.reason || "") },
      ]),
    none: "",
  });
  return statuses.length + warnings.length > 0 && card("Status", warningList(warnings), list);
}

async function recordingCard(params: Params) {
  const limit = Number(params.recordings) || OVERVIEW_ROWS;
  const question = { ...pick(params, ["host", "service"]), limit: String(limit + 1) };
  const { profiles } = await ask("v1/profiles", question);
  const table = dataTable(profiles.slice(0, limit), [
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
  const older = profiles.length > limit && olderButton("recordings", limit);
  return (
    profiles.length > 0 &&
    card("Latest recordings and imports", h("div", { id: "profiles" }, table), older)
  );
}

function rangeLinks(since: number, until: number, range: Params) {
  const earlier = rangeOf(Math.max(2 * since - until, 1000), since);
  const diff = addressOf("diff", {
    ...range,
    base_since: earlier.since,
    base_until: earlier.until,
  });
  const profile = addressOf("profile", range);
  const span = `${timeText(since)} to ${timeText(until)}. Drag to choose a range.`;
  return fieldRow(
    h("span", { id: "span", class: "note grow" }, span),
    h("a", { id: "to-profile", class: "button", href: profile }, "Profile this range"),
    h("a", { id: "to-diff", class: "button", href: diff }, "Compare with the range before"),
  );
}

async function historyViews(params: Params, extent: Extent, statuses: HostStatus[]) {
  const question = pick(params, ["since", "until", "host", "service"]);
  const limit = Number(params.limit) || OVERVIEW_ROWS;
  const [timeline, hottest] = await Promise.all([
    ask("v1/timeline", question),
    ask("v1/hottest", { ...question, event: params.event, limit: String(limit) }),
  ]);
  const event = hottest.event || undefined;
  pin(params, { event });
  const events = fieldRow(eventField(hottest.events, event));
  const rows = timeline.rows.filter((row) => row.event === event);
  if (rows.length === 0) return [events, noSamples(event)];
  if (hottest.rows.length === 0) {
    const explanation = "A profile counts in the range in which it starts. Choose a longer range.";
    return [events, emptyState("No profile starts in this range", explanation)];
  }

  const since = Date.parse(timeline.since_time || extent.first_time);
  const until = timeline.until_time ? Date.parse(timeline.until_time) : endOf(extent.last_time);
  const coloured = hottest.rows.slice(0, SERIES_COLOURS.length).map((row) => row.binary);
  const step = timeline.step_seconds * 1000;
  const choose = (from: number, to: number) =>
    goWith(rangeOf(Math.floor(from / step) * step, Math.ceil(to / step) * step));
  const range = { ...rangeOf(since, until), event, ...pick(params, ["host", "service"]) };
  return [
    card(
      "Use by binary",
      events,
      timelinePlot({ ...timeline, rows }, coloured, [since, until], choose),
      rangeLinks(since, until, range),
    ),
    card(
      "Hottest binaries",
      h("div", { id: "hottest" }, binaryTable(hottest, range, statuses)),
      moreButton(hottest.left_out, "limit", () => goWith({ limit: String(4 * limit) })),
    ),
  ];
}

function rangeSwitch(params: Params) {
  const presets = { "15 min": "15m", "1 hour": "1h", "1 day": "1d", "1 week": "1w", All: "" };
  const chosen = params.until ? null : params.since || "";
  return switchField(
    "range",
    Object.entries(presets).map(([text, since]) => [text, { since, until: "" }, since === chosen]),
  );
}

export async function overviewPage(params: Params): Promise<Child> {
  const asked = askStatus(params);
  const [extent, statuses, status] = await Promise.all([
    ask("v1/extent"),
    asked.then(
      ({ rows }) => rows,
      () => [],
    ),
    asked.then(
      ({ rows, warnings }) => statusCard(rows, warnings),
      (error) => card("Status", failure(error)),
    ),
  ]);
  if (!extent.last_time) return [noProfilesYet(), status];
  const fields = fieldRow(
    rangeSwitch(params),
    textField("since", "From", params, "the start"),
    textField("until", "To", params, "now"),
    textField("host", "Host", params, "any"),
    textField("service", "Service", params, "any"),
  );
  const [history, recordings] = await Promise.all([
    historyViews(params, extent, statuses).catch(failure),
    recordingCard(params),
  ]);
  return [h("h1", {}, "Overview"), fields, history, status, recordings];
}

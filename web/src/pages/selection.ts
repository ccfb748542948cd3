// What chooses the samples of a page: a recording or a range of the store, filters and the event.
import type { ProfileEvent, StoredProfile } from "../api/answers";
import { ask, hasServer } from "../api/ask";
import { type Params, pick } from "../api/params";
import { addressOf, goWith, pin } from "../ui/address";
import { emptyState, h, warningList } from "../ui/dom";
import { fieldRow, selectField, textField } from "../ui/fields";
import { capitalised, shellWord, timeParameter, timeText } from "../ui/format";
import { command, showsStore, site } from "./site";

const SAMPLE_FILTERS = ["binary", "command", "cgroup", "function", "thread", "pid"];
const FILTERS = [...SAMPLE_FILTERS, "host", "service"];
export const SELECTION = ["id", "since", "until", "inline", "time", "no_idle", ...FILTERS];
export const BASELINE = ["base_id", "base_since", "base_until"];

/** The value and the text of each profile in a menu. */
export function profileChoices(profiles: StoredProfile[], chosen: string | undefined) {
  const LONGEST = 48;
  const hasHosts = profiles.some(({ host }) => host !== profiles[0].host);
  const choices = profiles.map(({ id, kind, name, host, start_time }) => {
    const whole = name || kind;
    const short = whole.length > LONGEST ? `…${whole.slice(-LONGEST)}` : whole;
    return [String(id), `#${id} ${short} (${timeText(start_time)}${hasHosts ? `, ${host}` : ""})`];
  });
  const isListed = !chosen || choices.some(([value]) => value === chosen);
  return isListed ? choices : [...choices, [chosen, `#${chosen}`]];
}

/** A recording or a range. `prefix` is "base_" for a baseline. */
export function sourceFields(
  label: string,
  prefix: string,
  profiles: StoredProfile[],
  params: Params,
) {
  const [id, since, until] = ["id", "since", "until"].map((name) => prefix + name);
  const chosen = params[id];
  const choose = (value: string) =>
    goWith({
      [id]: value,
      [since]: value ? "" : "1d",
      [until]: "",
      time: "",
      no_idle: "",
      zoom: "",
      event: "",
    });
  const choices = [["", "A range of time"], ...profileChoices(profiles, chosen)];
  return fieldRow(
    selectField(id, label, choices, chosen, choose),
    !chosen && textField(since, "From", params, "2h, yesterday 14:00"),
    !chosen && textField(until, "To", params, "now"),
  );
}

/** A host or a service chooses from the history, and means nothing for one recording. */
function offeredFilters(params: Params) {
  const hasRange = !params.id || Boolean(params.base_since || params.base_until);
  return showsStore() && hasRange ? FILTERS : SAMPLE_FILTERS;
}

export function filterFields(params: Params) {
  const names = offeredFilters(params);
  const active = names.filter((name) => params[name]);
  return h(
    "details",
    { id: "filters", class: "filters", open: active.length > 0 },
    h("summary", {}, active.length > 0 ? `Filtered by ${active.join(", ")}` : "Filters"),
    fieldRow(names.map((name) => textField(name, capitalised(name), params, "any"))),
  );
}

/** The options that the command was given, and the filters of a page that has no fields. */
export function selectionNote(params: Params = {}) {
  const own = [...offeredFilters(params), "time"]
    .filter((name) => params[name])
    .map((name) => `--${name} ${shellWord(params[name] || "")}`);
  const options = [site.selection, ...own, params.no_idle && "--no-idle"].filter(Boolean).join(" ");
  return options && h("p", { id: "selection" }, "Only the samples of ", h("code", {}, options));
}

export function namesOf(events: { name: string }[]) {
  return events.map(({ name }) => name);
}

/** The address keeps the event, so that a filter which leaves none of it does not change it. */
export function chooseEvent(events: ProfileEvent[], params: Params) {
  const name: string | undefined = params.event || events[0]?.name;
  pin(params, { event: name });
  return { name, event: events.find((event) => event.name === name) };
}

/** Only where there is a choice. */
export function eventField(names: string[], chosen: string | undefined) {
  const choices = names.map((name) => [name]);
  if (chosen && !names.includes(chosen)) choices.push([chosen, `${chosen} (no samples)`]);
  const choose = (event: string) => goWith({ event, zoom: "" });
  return choices.length > 1 && selectField("event", "Event", choices, chosen, choose);
}

export function noSamples(event: string | undefined) {
  return event
    ? emptyState(`No samples of ${event}`, "Choose another event, another range or fewer filters.")
    : emptyState(
        "No samples",
        "Choose another range or fewer filters, or record a program that is busy.",
        command("record", "-g", "--", "./program"),
      );
}

/** What the commands would print as warnings. Ask last, since other answers may give some. */
export async function warningsOf(selection: Params) {
  const { warnings } = await ask("v1/warnings", selection).catch(() => ({ warnings: [] }));
  return warningList(warnings);
}

export async function storedProfiles(limit?: number) {
  return showsStore() ? (await ask("v1/profiles", { limit: limit?.toString() })).profiles : [];
}

export function noProfilesYet() {
  return emptyState(
    "The store has no profiles yet",
    "Record a command, import a file, or let the daemon watch the machine; then reload this page.",
    command("record", "-g", "--", "./program"),
    command("import", "perf.data"),
    "perfsmith daemon --config FILE",
  );
}

/** The end of that second, in milliseconds. */
export function endOf(time: string) {
  return Date.parse(time) + 1000;
}

export function rangeOf(since: number, until: number): Params {
  return { since: timeParameter(since), until: timeParameter(Math.ceil(until / 1000) * 1000) };
}

export function codeAddress(
  params: Params,
  name: string,
  binary: string | null,
  more: Params = {},
) {
  if (!binary || name === "[unknown]") return "";
  // A one-file report has each function's code only for the whole recording.
  const whole = hasServer ? {} : { time: "", no_idle: "" };
  return addressOf("code", {
    ...pick(params, [...SELECTION, "event"]),
    ...whole,
    name,
    in: binary,
    ...more,
  });
}

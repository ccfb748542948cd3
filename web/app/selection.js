// The fields that choose a profile: a recording or a range of the store, filters and the event.
"use strict";

const SAMPLE_FILTERS = ["binary", "command", "cgroup", "function", "thread", "pid"];
const FILTERS = [...SAMPLE_FILTERS, "host", "service"];
const SELECTION = ["id", "since", "until", "inline", ...FILTERS];
const BASELINE = ["base_id", "base_since", "base_until"];

/** @param {StoredProfile} entry */
function profileTitle(entry) {
  const LONGEST = 48;
  const name = entry.name || entry.kind;
  const short = name.length > LONGEST ? `…${name.slice(-LONGEST)}` : name;
  return `#${entry.id} ${short} (${timeText(entry.start_time)})`;
}

/** A recording or a range. `prefix` is "base_" for a baseline.
 * @param {string} label @param {string} prefix @param {StoredProfile[]} profiles
 * @param {Params} params */
function sourceFields(label, prefix, profiles, params) {
  const [id, since, until] = ["id", "since", "until"].map((name) => prefix + name);
  const choices = profiles.map((entry) => [String(entry.id), profileTitle(entry)]);
  const chosen = params[id];
  if (chosen && !choices.some(([value]) => value === chosen)) choices.push([chosen, `#${chosen}`]);
  const choose = (/** @type {string} */ value) =>
    goWith({ [id]: value, [since]: value ? "" : "1d", [until]: "", zoom: "", event: "" });
  return fieldRow(
    selectField(id, label, [["", "A range of time"], ...choices], chosen, choose),
    !chosen && textField(since, "From", params, "2h, yesterday 14:00"),
    !chosen && textField(until, "To", params, "now"),
  );
}

/** @param {Params} params */
function filterFields(params) {
  const names = site.shows === "store" ? FILTERS : SAMPLE_FILTERS;
  const active = names.filter((name) => params[name]);
  return h(
    "details",
    { class: "filters", open: active.length > 0 },
    h("summary", {}, active.length > 0 ? `Filtered by ${active.join(", ")}` : "Filters"),
    fieldRow(names.map((name) => textField(name, capitalised(name), params, "any"))),
  );
}

/** @param {ProfileEvent[]} events @param {Params} params */
function chosenEvent(events, params) {
  return events.find((event) => event.name === params.event) || events[0];
}

/** Only where there is a choice. @param {{name: string}[]} events @param {string} chosen */
function eventField(events, chosen) {
  const choices = events.map(({ name }) => [name]);
  const choose = (/** @type {string} */ event) => goWith({ event, zoom: "" });
  return events.length > 1 && selectField("event", "Event", choices, chosen, choose);
}

/** @returns {Promise<StoredProfile[]>} */
async function storedProfiles() {
  return site.shows === "store" ? (await ask("api/v1/profiles")).profiles : [];
}

function noProfilesYet() {
  return emptyState(
    "The store has no profiles yet",
    "Record a command, import a file, or let the daemon watch the machine; then reload this page.",
    "perfsmith record -g -- ./program",
    "perfsmith import perf.data",
    "perfsmith daemon --config FILE",
  );
}

/** @param {Params} params @param {string} name @param {string | null} binary */
function codeAddress(params, name, binary) {
  if (!binary || name === "[unknown]") return "";
  return addressOf("code", { ...pick(params, [...SELECTION, "event"]), name, in: binary });
}

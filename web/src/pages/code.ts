// The page of one function: its code, its callers and its callees.
import type { AnnotatedRow, Annotation, CallsAnswer, ProfileEvent } from "../api/answers";
import { ask } from "../api/ask";
import { type Params, pick, sortedQuery } from "../api/params";
import { addressOf, lastParams } from "../ui/address";
import { codePanes, type CodeRow } from "../ui/code_view";
import { card, type Child, failure, figureRow, h, note, sideBySide, warningList } from "../ui/dom";
import { fieldRow } from "../ui/fields";
import {
  capitalised,
  fixed,
  largest,
  lastPart,
  quantityText,
  type ShortName,
  shortNames,
} from "../ui/format";
import { drawnRowList } from "../ui/row_list";
import { dataTable, ifRoom, nameCell, numberColumn, pathCell, shareCell } from "../ui/table";
import {
  chooseEvent,
  codeAddress,
  eventField,
  namesOf,
  noSamples,
  SELECTION,
  selectionNote,
  warningsOf,
} from "./selection";

type BodyView = { event: ProfileEvent; params: Params; shortName: ShortName };

function valueOfEvent(byEvent: Record<string, number> | undefined, event: string) {
  return byEvent && Object.hasOwn(byEvent, event) ? byEvent[event] : 0;
}

function codeRowOf(row: AnnotatedRow, { event, params }: BodyView): CodeRow {
  const line = row.file && row.line ? `${row.file}:${row.line}` : "";
  const shares = Object.entries(row.self_percent).map(
    ([name, share]) => `${name} ${fixed(share, 2)}%`,
  );
  const total = valueOfEvent(row.total, event.name);
  const totalText = total > valueOfEvent(row.self, event.name) && quantityText(total, event.unit);
  const calls = totalText && `${totalText} with ${row.callees?.join(", ") || "inlined code"}`;
  return {
    id: row.address || line,
    line,
    label: row.address ? row.address.slice("0x".length) : String(row.line),
    text: row.text ?? (row.address ? "?" : ""),
    value: valueOfEvent(row.self_percent, event.name),
    total: totalText || undefined,
    isSoughtCall: Boolean(params.call && row.callees?.includes(params.call)),
    details: [lastPart(line), ...shares, calls].filter(Boolean).join("\n"),
  };
}

/** The call that led here or else, in the function's own source, the line that cost most. */
function openingId(body: Annotation, view: BodyView) {
  const { call } = view.params;
  const total = (row: AnnotatedRow) => valueOfEvent(row.total, view.event.name);
  const isCall = (row: AnnotatedRow) => call && row.callees?.includes(call);
  const own = body.lines.filter((row) => row.file === body.file);
  const choices = [own.filter(isCall), body.instructions.filter(isCall), own];
  const rows = choices.map((some) => some.filter(total)).find((some) => some.length > 0);
  return rows && codeRowOf(largest(rows, total), view).id;
}

function bodyNote(body: Annotation, { event }: BodyView) {
  const self = valueOfEvent(body.self, event.name);
  const share = fixed(valueOfEvent(body.self_percent, event.name), 2);
  return note(
    body.inlined ? `Inlined into ${body.name}, in ${body.binary}. ` : `In ${body.binary}. `,
    self > 0
      ? `This code, with what is inlined into it, has ${quantityText(self, event.unit)}: ` +
          `${share}% of the profile. The shares below are of that.`
      : `This code has no samples of ${event.name} of its own.`,
  );
}

function bodyView(body: Annotation, view: BodyView) {
  const lines = body.lines.map((row, index) => {
    const previous = body.lines[index - 1];
    const isGap = previous && row.text !== null && previous.line !== (row.line || 0) - 1;
    const heading = previous?.file !== row.file ? row.file || "" : isGap ? "⋯" : "";
    return { ...codeRowOf(row, view), heading };
  });
  const instructions = body.instructions.map((row) => codeRowOf(row, view));
  const lacksLines = lines.length === 0 && body.notes.length === 0;
  return h(
    "div",
    { class: "body" },
    bodyNote(body, view),
    warningList(body.notes),
    lacksLines && note("The binary has no line information; build it with -g to see its source."),
    codePanes(
      [
        ["Source", lines],
        [body.inlined ? `Instructions of ${body.name}` : "Instructions", instructions],
      ],
      (percent) => `${fixed(percent, 2)}%`,
      [view.params.at, openingId(body, view)],
    ),
  );
}

function bodyList(question: Params, view: BodyView) {
  const USUAL_BODIES = 4;
  return drawnRowList({
    id: "bodies",
    limit: ["bodies", USUAL_BODIES],
    ask: async (more) => {
      const { functions, left_out } = await ask("v1/annotate", { ...question, ...more });
      return { rows: functions, left_out };
    },
    draw: (bodies) => bodies.map((body) => bodyView(body, view)),
    none: "",
  });
}

async function neighbourCard(which: "callers" | "callees", calls: CallsAnswer, view: BodyView) {
  const USUAL_NEIGHBOURS = 20;
  const { event, params, shortName } = view;
  const more = { event: event.name, call: which === "callers" ? params.name : "" };
  const rows = calls[which].filter((row) => row.event === event.name);
  const list = await drawnRowList({
    id: which,
    limit: [which, USUAL_NEIGHBOURS],
    ask: async () => ({ rows, left_out: 0 }),
    draw: (shown) =>
      dataTable(shown, [
        numberColumn("Total %", (row) => shareCell(row.total_percent)),
        numberColumn("Total", (row) => quantityText(row.total, event.unit)),
        {
          heading: "Function",
          kind: "name",
          cell: (row) => nameCell(row.name, codeAddress(params, row.name, row.binary, more)),
        },
        ifRoom({ heading: "Binary", cell: (row) => pathCell(row.binary, shortName) }),
      ]),
    none: "No stack shows any.",
  });
  return card(capitalised(which), list);
}

/** The function's rows of the Profile page. */
function ownFigures({ rows }: CallsAnswer, { event, shortName }: BodyView) {
  const own = rows.filter((row) => row.event === event.name);
  const amount = (value: number, percent: number) =>
    `${quantityText(value, event.unit)} (${fixed(percent, 2)}%)`;
  return own.map((row) =>
    figureRow([
      ["self", amount(row.self, row.self_percent)],
      ["total", amount(row.total, row.total_percent)],
      ["binary", pathCell(row.binary, shortName)],
    ]),
  );
}

async function functionViews(question: Params, view: BodyView) {
  const [bodies, calls] = await Promise.all([bodyList(question, view), ask("v1/calls", question)]);
  const neighbours = await Promise.all([
    neighbourCard("callers", calls, view),
    neighbourCard("callees", calls, view),
  ]);
  return [ownFigures(calls, view), bodies, sideBySide(neighbours)];
}

/** The Profile page as the user left it, if it showed these samples. */
export function profileAddress(params: Params) {
  const last = lastParams("profile");
  const samples = (some: Params) => sortedQuery({ ...pick(some, SELECTION), inline: "" });
  const isSame = Object.keys(last).length > 0 && samples(last) === samples(params);
  return addressOf("profile", isSame ? last : pick(params, [...SELECTION, "event"]));
}

export async function codePage(params: Params): Promise<Child> {
  const selection = pick(params, SELECTION);
  const profile = await ask("v1/profile", selection);
  const { name: eventName, event } = chooseEvent(profile.events, params);
  const question = { ...selection, ...pick(params, ["name", "in"]) };
  const shortName = shortNames(profile.binaries);
  const views = event
    ? await functionViews(question, { event, params, shortName }).catch(failure)
    : noSamples(eventName);
  return [
    h("a", { class: "back", href: profileAddress(params) }, "← Profile"),
    h("h1", { class: "symbol" }, params.name),
    selectionNote(params),
    await warningsOf(selection),
    fieldRow(eventField(namesOf(profile.events), eventName)),
    views,
  ];
}

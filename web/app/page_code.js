// The page of one function: its code, its callers and its callees.
"use strict";

/** @param {Record<string, number>} byEvent @param {string} event */
function valueOfEvent(byEvent, event) {
  return Object.hasOwn(byEvent, event) ? byEvent[event] : 0;
}

/** @param {AnnotatedRow} row @param {string} event @returns {CodeRow} */
function codeRowOf(row, event) {
  const line = row.file && row.line ? `${row.file}:${row.line}` : "";
  const shares = Object.entries(row.self_percent).map(
    ([name, share]) => `${name} ${share.toFixed(2)}%`,
  );
  return {
    id: row.address || line,
    line,
    label: row.address ? row.address.slice("0x".length) : String(row.line),
    text: row.text ?? (row.address ? "?" : ""),
    value: valueOfEvent(row.self_percent, event),
    details: [lastPart(line), ...shares].filter(Boolean).join("\n"),
  };
}

/** @param {Annotation} body @param {ProfileEvent} event @param {Params} params */
function annotationView(body, event, params) {
  const lines = body.lines.map((row, index) => {
    const previous = body.lines[index - 1];
    const isGap = previous && row.text !== null && previous.line !== (row.line || 0) - 1;
    const heading = previous?.file !== row.file ? row.file || "" : isGap ? "⋯" : "";
    return { ...codeRowOf(row, event.name), heading };
  });
  const instructions = body.instructions.map((row) => codeRowOf(row, event.name));
  const self = valueOfEvent(body.self, event.name);
  const ownShare =
    `Its own code has ${quantityText(self, event.unit)} of ${event.name}, ` +
    `${percentText(self, event.total)} of the profile; the shares below are of that.`;
  const lacksLines = lines.length === 0 && body.notes.length === 0;
  /** @type {[string, CodeRow[]][]} */
  const lists = [
    ["Source", lines],
    ["Instructions", instructions],
  ];
  return [
    note(
      `${body.name === params.name ? "In" : `Inlined into ${body.name} in`} ${body.binary}. `,
      self > 0 ? ownShare : `Its own code has no samples of ${event.name}.`,
    ),
    body.notes.map((text) => h("p", { class: "warning" }, capitalised(text))),
    lacksLines && note("The binary has no line information; build it with -g to see its source."),
    codePanes(lists, (percent) => `${percent.toFixed(2)}%`, params),
  ];
}

/** @param {"callers" | "callees"} which @param {Params} selection
 * @param {string | undefined} name @param {string} unit */
async function neighbourCard(which, selection, name, unit) {
  const MOST_ROWS = "20";
  /** @type {ReportAnswer} */
  const { rows } = await ask("api/v1/report", { ...selection, [which]: name, limit: MOST_ROWS });
  const table = dataTable(rows, [
    numberColumn("Total %", (row) => shareCell(row.total_percent)),
    numberColumn("Total", (row) => quantityText(row.total, unit)),
    {
      heading: "Function",
      kind: "name",
      cell: (row) => nameCell(row.name, codeAddress(selection, row.name, row.binary)),
    },
  ]);
  return card(capitalised(which), rows.length > 0 ? table : note("No stack shows any."));
}

/** @param {Params} params @returns {Promise<Child>} */
async function codePage(params) {
  /** @type {ProfileAnswer} */
  const profile = await ask("api/v1/profile", pick(params, SELECTION));
  const event = chosenEvent(profile.events, params);
  if (!event) throw new Error("There are no samples.");
  const selection = { ...pick(params, SELECTION), event: event.name };
  /** @param {{functions: Annotation[]}} answer */
  const views = ({ functions }) => functions.map((body) => annotationView(body, event, params));
  const [code, callers, callees] = await Promise.all([
    ask("api/v1/annotate", pick(params, [...SELECTION, "name", "in"])).then(views, failure),
    neighbourCard("callers", selection, params.name, event.unit).catch(() => null),
    neighbourCard("callees", selection, params.name, event.unit).catch(() => null),
  ]);
  return [
    h("a", { class: "back", href: addressOf("profile", selection) }, "← Profile"),
    h("h1", { class: "symbol" }, params.name),
    fieldRow(eventField(profile.events, event.name)),
    code,
    sideBySide(callers, callees),
  ];
}

// The NUMA tab about functions, with the source and the instructions of one.
"use strict";

const NUMA_ROWS = 10;
const NUMA_UNKNOWN = "??";

/** The choices of metric: a name, a label, and the metrics that are summed for it. */
function numaMeasures() {
  const names = (/** @type {string[][]} */ metrics) => metrics.map(([name]) => name);
  const mcdram = names(ACCESS_METRICS).filter((name) => name.includes("Mcdram"));
  const singles = [...ACCESS_METRICS, ...TOUCH_METRICS];
  return [
    { name: "allAccesses", label: "all accesses", parts: names(ACCESS_METRICS) },
    { name: "allFirstTouches", label: "all first touches", parts: names(TOUCH_METRICS) },
    { name: "allMcdram", label: "all MCDRAM", parts: mcdram },
    ...singles.map(([name, label]) => ({ name, label, parts: [name] })),
  ];
}

/** Every metric of one line that is not zero. @param {NumaStats} stats */
function breakdownText(stats) {
  const metrics = [...ACCESS_METRICS, ...TOUCH_METRICS, ["nonAlloc", "in no tracked block"]];
  return metrics
    .filter(([name]) => stats[name])
    .map(([name, label]) => `${label} ${countText(stats[name] || 0)}`)
    .join("\n");
}

/** A row for each line of the text, and for each figure that lies beyond it.
 * @param {NumaCode} code @param {string} pane @param {string[]} parts @param {Params} params
 * @returns {CodeRow[]} */
function numaCodeRows({ text, stats }, pane, parts, params) {
  const lines = text ? text.replace(/\r?\n$/, "").split(/\r\n?|\n/) : [];
  const keys = new Set([...lines.map((_, index) => String(index + 1)), ...Object.keys(stats)]);
  return [...keys].map((key) => {
    /** @type {NumaPair | undefined} */
    const pair = stats[key];
    const side = pair?.[params.alloc ? "alloc" : "access"] || {};
    return {
      id: `${pane}:${key}`,
      line: "",
      label: pane === "source" ? key : "",
      text: lines[Number(key) - 1] ?? [pair?.addr, pair?.func].filter(Boolean).join("  "),
      value: sum(parts.map((name) => side[name] || 0)),
      details: breakdownText(side),
      isOwn: pair?.func === params.name,
    };
  });
}

/** @param {NumaView} view @param {NumaFunction} chosen @param {string[]} parts
 * @param {(value: number) => string} format */
async function numaCodePanes(view, { name, file, binary }, parts, format) {
  const nothing = { text: null, note: null, stats: {} };
  const orNote = (/** @type {Error} */ error) => ({ ...nothing, note: error.message });
  /** @type {NumaCode[]} */
  const [source, listing] = await Promise.all([
    file === NUMA_UNKNOWN ? nothing : view.ask("api/v1/numa-source", { file }).catch(orNote),
    view.ask("api/v1/numa-listing", { name, in: binary }).catch(orNote),
  ]);
  const params = { ...view.params, name };
  const notes = new Set([source.note, listing.note]);
  /** @type {[string, CodeRow[]][]} */
  const lists = [
    [`Source: ${file}`, numaCodeRows(source, "source", parts, params)],
    [`Instructions: ${binary}`, numaCodeRows(listing, "listing", parts, params)],
  ];
  return [
    h("h2", { class: "symbol" }, name),
    [...notes].map((text) => text && h("p", { class: "warning" }, capitalised(text))),
    codePanes(lists, format, params),
  ];
}

/** @param {NumaFunctions} functions */
function numaFunctionTable({ rows, total }) {
  const address = (/** @type {NumaFunction} */ { name, file, binary }) =>
    addressWith({ name, file, in: binary, at: "" });
  const table = dataTable(rows, [
    numberColumn("Share", (row) => shareCell((100 * row.value) / total)),
    numberColumn("Count", (row) => countText(row.value)),
    { heading: "Function", kind: "name", cell: (row) => nameCell(row.name, address(row)) },
    { heading: "Source", cell: (row) => pathCell(row.file) },
    { heading: "Binary", cell: (row) => pathCell(row.binary) },
  ]);
  return rows.length > 0 ? table : note("No function has any.");
}

/** @param {NumaView} view @returns {Promise<Child>} */
async function numaFunctionsTab(view) {
  const { params } = view;
  const measures = numaMeasures();
  const measure = measures.find(({ name }) => name === params.metric) || measures[0];
  const limit = Number(params.limit) || NUMA_ROWS;
  const question = { metric: measure.name, alloc: params.alloc, limit: String(limit) };
  const askFunctions = onlyLatest(view.ask);
  const list = h("div", { id: "rows" });
  /** @param {string | undefined} search */
  async function showList(search) {
    /** @type {NumaFunctions} */
    const answer = await askFunctions("api/v1/numa-functions", { ...question, search });
    const showMore = () => goWith({ limit: String(4 * limit) });
    fill(list, numaFunctionTable(answer), moreButton(answer.left_out, showMore));
    return answer;
  }
  const { rows, total } = await showList(params.search);
  const { name, file = NUMA_UNKNOWN, in: binary = NUMA_UNKNOWN } = params;
  const chosen = name ? { name, file, binary, value: 0 } : rows[0];
  const format = (/** @type {number} */ value) =>
    params.percent ? percentText(value, total) : quantityText(value, "count");
  const choices = measures.map(({ name, label }) => [name, label]);
  const controls = fieldRow(
    selectField("metric", "Metric", choices, measure.name),
    switchField("side", [
      ["Where accessed", { alloc: "", name: "" }, !params.alloc],
      ["Where allocated", { alloc: "1", name: "" }, Boolean(params.alloc)],
    ]),
    checkField("percent", "Lines in percent", params),
    searchField(params, (text) => showList(text).catch((error) => fill(list, failure(error)))),
  );
  return [
    card("", controls, list),
    chosen && (await numaCodePanes(view, chosen, measure.parts, format)),
  ];
}

// The NUMA tab about functions, with the source and the instructions of one.
import { ask } from "../../api/ask";
import type {
  NumaCode,
  NumaFunction,
  NumaFunctions,
  NumaPair,
  NumaStats,
} from "../../api/numa_answers";
import type { Params } from "../../api/params";
import { addressWith } from "../../ui/address";
import { codePanes, type CodeRow } from "../../ui/code_view";
import { card, type Child, h, warningList } from "../../ui/dom";
import { checkField, fieldRow, searchField, selectField, switchField } from "../../ui/fields";
import { countText, percentText, quantityText, shortNames, sum } from "../../ui/format";
import { rowList } from "../../ui/row_list";
import { dataTable, nameCell, numberColumn, pathCell, shareCell } from "../../ui/table";
import { ACCESS_METRICS, TOUCH_METRICS, UNPLACED_METRICS } from "./figures";
import { NUMA_ROWS, type NumaView } from "./view";

const NUMA_UNKNOWN = "??";

/** The first is the default. */
function measureChoices({ report }: NumaView) {
  const hasUnknown = report.summary.without_address > 0;
  return [
    ...(hasUnknown ? [["allSamples", "all samples"]] : []),
    ["allAccesses", hasUnknown ? "all with an address" : "all accesses"],
    ...(hasUnknown ? [["withoutAddress", "no address"]] : []),
    ["allRemote", "all remote"],
    ["allFirstTouches", "all first touches"],
    ["allMcdram", "all MCDRAM"],
    ...[...ACCESS_METRICS, ...TOUCH_METRICS].map(([name, label]) => [name, label]),
  ];
}

/** Every metric of one line that is not zero. */
function breakdownText(stats: NumaStats) {
  const others = [["nonAlloc", "in no tracked block"], ...UNPLACED_METRICS];
  return [...ACCESS_METRICS, ...TOUCH_METRICS, ...others]
    .filter(([name]) => stats[name])
    .map(([name, label]) => `${label} ${countText(stats[name] || 0)}`)
    .join("\n");
}

/** A row for each line of the text, and for each figure that lies beyond it. */
function numaCodeRows({ text, stats }: NumaCode, pane: string, parts: string[], params: Params) {
  const lines = text ? text.replace(/\r?\n$/, "").split(/\r\n?|\n/) : [];
  const keys = new Set([...lines.map((_, index) => String(index + 1)), ...Object.keys(stats)]);
  return [...keys].map((key): CodeRow => {
    const pair: NumaPair | undefined = stats[key];
    const side: NumaStats = params.alloc
      ? { ...pair?.alloc }
      : { ...pair?.access, withoutAddress: pair?.withoutAddress };
    return {
      id: `${pane}:${key}`,
      line: "",
      label: pane === "source" ? key : "",
      text: lines[Number(key) - 1] ?? [pair?.addr, pair?.func].filter(Boolean).join("  "),
      value: sum(parts.map((name) => side[name] || 0)),
      details: breakdownText(side),
    };
  });
}

async function numaCodePanes(view: NumaView, chosen: NumaFunction, answer: NumaFunctions) {
  const { params, id } = view;
  const { name, file, line, binary } = chosen;
  const nothing: NumaCode = { text: null, note: null, stats: {} };
  const orNote = (error: Error) => ({ ...nothing, note: error.message });
  const [source, listing] = await Promise.all([
    file === NUMA_UNKNOWN ? nothing : ask("v1/numa-source", { id, file, in: binary }).catch(orNote),
    ask("v1/numa-listing", { id, name, in: binary }).catch(orNote),
  ]);
  const format = (value: number) =>
    params.percent ? percentText(value, answer.total) : quantityText(value, "count");
  return [
    h("h2", { class: "symbol" }, name),
    warningList([...new Set([source.note, listing.note])].filter((text) => text !== null)),
    codePanes(
      [
        [`Source: ${file}`, numaCodeRows(source, "source", answer.parts, params)],
        [`Instructions: ${binary}`, numaCodeRows(listing, "listing", answer.parts, params)],
      ],
      format,
      [params.at, `source:${line}`],
    ),
  ];
}

function numaFunctionTable(rows: NumaFunction[], total: number, { shortName }: NumaView) {
  const address = ({ name, binary }: NumaFunction) =>
    addressWith({ name, in: binary, file: "", at: "" });
  const shortSource = shortNames(rows.map((row) => row.file));
  return dataTable(rows, [
    numberColumn("Share", (row) => shareCell((100 * row.value) / total)),
    numberColumn("Count", (row) => countText(row.value)),
    { heading: "Function", kind: "name", cell: (row) => nameCell(row.name, address(row)) },
    {
      heading: "Worst line",
      cell: (row) => row.line !== null && [pathCell(row.file, shortSource), `:${row.line}`],
    },
    { heading: "Binary", cell: (row) => pathCell(row.binary, shortName) },
  ]);
}

/** The function that the address names, or else the first. */
async function chosenFunction(params: Params, first: NumaFunctions, question: Params) {
  const { name, file, in: binary = NUMA_UNKNOWN } = params;
  if (!name) return first.rows.at(0);
  const unlisted = { name, file: file || NUMA_UNKNOWN, binary, line: null, value: 0 };
  if (file) return unlisted;
  const isChosen = (row: NumaFunction) => row.name === name && row.binary === binary;
  const all =
    first.rows.some(isChosen) || first.left_out === 0
      ? first
      : await ask("v1/numa-functions", { ...question, limit: "0" });
  return all.rows.find(isChosen) || unlisted;
}

export async function numaFunctionsTab(view: NumaView): Promise<Child> {
  const { params, id } = view;
  const choices = measureChoices(view);
  const [metric] = choices.find(([name]) => name === params.metric) || choices[0];
  const question = { id, metric, alloc: params.alloc };
  const first = await ask("v1/numa-functions", question);
  const list = rowList({
    limit: ["limit", NUMA_ROWS],
    ask: async (more) => (more.limit ? ask("v1/numa-functions", { ...question, ...more }) : first),
    draw: (rows) => numaFunctionTable(rows, first.total, view),
    nameOf: (row) => row.name,
    none: "No function has any.",
  });
  const [chosen] = await Promise.all([chosenFunction(params, first, question), list.refresh()]);
  const controls = fieldRow(
    selectField("metric", "Metric", choices, metric),
    switchField("side", [
      ["Where accessed", { alloc: "", name: "", at: "" }, !params.alloc],
      ["Where allocated", { alloc: "1", name: "", at: "" }, Boolean(params.alloc)],
    ]),
    checkField("percent", "Lines in percent", params),
    searchField(params, list.refresh),
  );
  return [card("", controls, list.element), chosen && (await numaCodePanes(view, chosen, first))];
}

// The rankings of `numa report`: functions, lines, allocation sites and first touches.
import { ask } from "../../api/ask";
import type { NumaRankedRow } from "../../api/numa_answers";
import { addressWith } from "../../ui/address";
import { card } from "../../ui/dom";
import { countText } from "../../ui/format";
import { drawnRowList } from "../../ui/row_list";
import { dataTable, nameCell, numberColumn, pathCell } from "../../ui/table";
import { NUMA_ROWS, type NumaView, remoteText } from "./view";

const RANKINGS = {
  functions: "Functions, most remote first",
  lines: "Lines",
  allocation_sites: "Allocation sites",
  first_touches: "First touches, in 4 KiB pages",
};
type Ranking = keyof typeof RANKINGS;

/** Leads to the row's code, with the heat of what put it in the ranking. */
function rankedAddress(row: NumaRankedRow, ranking: Ranking) {
  const isUsed = row.remote + row.local + row.unpinned + row.without_address > 0;
  const ofUse = row.remote > 0 ? "allRemote" : "";
  return addressWith({
    tab: "functions",
    metric: ranking === "first_touches" || !isUsed ? "allFirstTouches" : ofUse,
    alloc: ranking === "allocation_sites" ? "1" : "",
    name: row.function,
    in: row.binary,
    file: row.line ? row.file : "",
    at: row.line ? `source:${row.line}` : "",
    search: "",
  });
}

function rankingTable(rows: NumaRankedRow[], ranking: Ranking, view: NumaView) {
  const { summary } = view.report;
  const ofUse = ranking !== "first_touches";
  const hasUnknown = summary.without_address > 0 && ["functions", "lines"].includes(ranking);
  const link = (row: NumaRankedRow, text: string) => nameCell(text, rankedAddress(row, ranking));
  return dataTable(rows, [
    ofUse && numberColumn("Remote", (row) => countText(row.remote)),
    ofUse && numberColumn("Local", (row) => countText(row.local)),
    ofUse && numberColumn("Remote %", (row) => remoteText(row)),
    ofUse && summary.unpinned > 0 && numberColumn("Unpinned", (row) => countText(row.unpinned)),
    hasUnknown && numberColumn("No address", (row) => countText(row.without_address)),
    numberColumn("First touches", (row) => countText(row.first_touches)),
    ranking !== "functions" && { heading: "Place", cell: (row) => link(row, row.place || "") },
    { heading: "Function", kind: "name", cell: (row) => link(row, row.function) },
    { heading: "Binary", cell: (row) => pathCell(row.binary, view.shortName) },
  ]);
}

export function rankingCards(view: NumaView) {
  const cards = (Object.keys(RANKINGS) as Ranking[]).map(async (ranking) => {
    const list = await drawnRowList({
      id: ranking,
      limit: [ranking, NUMA_ROWS],
      ask: (more) => ask("v1/numa-ranking", { id: view.id, ranking, ...more }),
      draw: (rows) => rankingTable(rows, ranking, view),
      none: "None recorded.",
    });
    return card(RANKINGS[ranking], list);
  });
  return Promise.all(cards);
}

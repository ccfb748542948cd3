// The NUMA page and its summary.
import type { StoredProfile } from "../../api/answers";
import { ask } from "../../api/ask";
import type { NumaReport, NumaTopology } from "../../api/numa_answers";
import type { Params } from "../../api/params";
import { goWith, pin } from "../../ui/address";
import { card, type Child, emptyState, factList, h, note, sideBySide } from "../../ui/dom";
import { fieldRow, selectField, switchField } from "../../ui/fields";
import { countText, shortNames } from "../../ui/format";
import { barPlot } from "../../ui/plot";
import { dataTable } from "../../ui/table";
import { profileChoices, storedProfiles, warningsOf } from "../selection";
import { command, showsStore, site } from "../site";
import { distanceCard, matrixCard, metricPies, nodeText, rangesText } from "./figures";
import { numaFunctionsTab } from "./functions";
import { rankingCards } from "./ranking";
import { numaDetailsTab, numaThreadsTab } from "./threads";
import { isSampled, type NumaView } from "./view";

function findingsCard({ findings }: NumaReport) {
  const items = findings.map(({ text, remedy }) => h("li", {}, text, remedy && note(remedy)));
  return card("Findings", items.length > 0 ? h("ul", {}, items) : note("Nothing stands out."));
}

function topologyTable(topology: NumaTopology) {
  return dataTable(Object.entries(topology), [
    { heading: "Node", cell: ([node]) => node },
    { heading: "CPUs", kind: "wraps", cell: ([, node]) => rangesText(node.cpus || []) },
    { heading: "Memory", cell: ([, node]) => (node.isMcdram ? "MCDRAM (no CPUs)" : "DRAM") },
    { heading: "Distance ranks", cell: ([, node]) => node.distance?.join(" ") },
  ]);
}

async function numaSummaryTab(view: NumaView): Promise<Child> {
  const { id, report } = view;
  const [infos, topology, { metrics }, matrix, distances, pages, rankings] = await Promise.all([
    ask("index/infos.json", { id }),
    ask("index/numa-topo.json", { id }),
    ask("index/process-summary.json", { id }),
    ask("index/process-access-matrix.json", { id }),
    ask("index/process-distance-cnt.json", { id }),
    ask("index/numa-page-stats.json", { id }),
    rankingCards(view),
  ]);
  const { summary } = report;
  const run = factList([
    ["Program", String(infos.exe ?? "")],
    ["Command", String(infos.command ?? "")],
    ["Host", String(infos.hostname ?? "")],
    ["Date", String(infos.date ?? "")],
    ["Threads", countText(summary.threads)],
  ]);
  const nodes = Object.keys(topology).map(nodeText);
  const peaks = barPlot("Peak pages", nodes, [{ label: "pages", data: pages }], countText);
  const unplaced = {
    withoutAddress: summary.without_address,
    withoutNode: summary.without_node,
    onStack: summary.on_stack,
  };
  return [
    findingsCard(report),
    metricPies({ ...metrics, ...unplaced }, summary, summary.unit),
    rankings,
    sideBySide(
      matrixCard(matrix),
      distanceCard(distances),
      card(
        "Peak pages by node",
        peaks,
        isSampled(report) && note("At most: freed pages count too."),
      ),
    ),
    sideBySide(card("Run", run), card("Nodes", topologyTable(topology))),
  ];
}

/** Among the latest profiles or, if there is none there, among all. */
async function storedNumaProfiles(limit?: number): Promise<StoredProfile[]> {
  if (!showsStore()) return [];
  const [profiles, { ids }] = await Promise.all([
    storedProfiles(limit),
    ask("v1/numa-profiles", { limit: limit?.toString() }),
  ]);
  if (ids.length === 0 && limit !== 0) return storedNumaProfiles(0);
  return profiles.filter(({ id }) => ids.includes(id));
}

const TABS = [
  { name: "", title: "Summary", draw: numaSummaryTab },
  { name: "threads", title: "Threads", draw: numaThreadsTab },
  { name: "details", title: "Details", draw: numaDetailsTab },
  { name: "functions", title: "Functions", draw: numaFunctionsTab },
];

export async function numaPage(params: Params): Promise<Child> {
  const profiles = await storedNumaProfiles();
  const id = params.id || profiles[0]?.id.toString();
  if (!id && !site.has_numa) {
    return emptyState(
      "No NUMA profile yet",
      "Record where a program touches memory, or import a file of numaprof's.",
      command("numa record", "--", "./program"),
      command("import", "numaprof-program-1234.json"),
    );
  }
  pin(params, { id });
  const tab = TABS.find(({ name }) => name === params.tab) || TABS[0];
  const [report, { binaries }] = await Promise.all([
    ask("v1/numa-report", { id }),
    ask("v1/profile", { id }),
  ]);
  const content = await tab.draw({ params, id, report, shortName: shortNames(binaries) });
  const choose = (chosen: string) => goWith({ id: chosen, name: "", first: "", at: "" });
  const { unit } = report.summary;
  return [
    h("h1", {}, "NUMA"),
    fieldRow(
      switchField(
        "tab",
        TABS.map(({ name, title }) => [title, { tab: name }, name === tab.name]),
      ),
      showsStore() && selectField("id", "Profile", profileChoices(profiles, id), id, choose),
    ),
    site.selection && note(`This page shows the whole run, whatever ${site.selection} leaves out.`),
    await warningsOf({ id }),
    isSampled(report) && note(`Access figures are ${unit}, not counts of accesses.`),
    content,
  ];
}

// The NUMA page and its summary.
"use strict";

/** @param {NumaReport} report */
function findingsCard({ findings }) {
  const items = findings.map(({ text, remedy }) => h("li", {}, text, remedy && note(remedy)));
  return card("Findings", items.length > 0 ? h("ul", {}, items) : note("Nothing stands out."));
}

/** @param {NumaTopology} topology */
function topologyTable(topology) {
  return dataTable(Object.entries(topology), [
    { heading: "Node", cell: ([node]) => node },
    { heading: "CPUs", kind: "wraps", cell: ([, node]) => rangesText(node.cpus || []) },
    { heading: "Memory", cell: ([, node]) => (node.isMcdram ? "MCDRAM (no CPUs)" : "DRAM") },
    { heading: "Distance ranks", cell: ([, node]) => node.distance?.join(" ") },
  ]);
}

/** @param {NumaView} view @returns {Promise<Child>} */
async function numaSummaryTab(view) {
  const names =
    "infos numa-topo process-summary process-access-matrix process-distance-cnt numa-page-stats";
  const [infos, topology, { metrics }, matrix, distances, pages] = await Promise.all(
    names.split(" ").map((name) => view.ask(`api/index/${name}.json`)),
  );
  /** @type {NumaReport} */
  const report = await view.ask("api/v1/numa-report");
  const { threads, remote_percent: remote, without_address: unknown } = report.summary;
  const run = factList([
    ["Program", String(infos.exe ?? "")],
    ["Command", String(infos.command ?? "")],
    ["Host", String(infos.hostname ?? "")],
    ["Date", String(infos.date ?? "")],
    ["Threads", countText(threads)],
    ["Remote", remote !== null && `${remote.toFixed(1)}% of what is known to be local or remote`],
    ["No address", unknown > 0 && `${countText(unknown)} samples`],
  ]);
  const nodes = Object.keys(topology).map(nodeText);
  const peaks = barPlot("Peak pages", nodes, [{ label: "pages", data: pages }], countText);
  return [
    findingsCard(report),
    sideBySide(card("Run", run), card("Nodes", topologyTable(topology))),
    metricPies(metrics, view.accessUnit),
    sideBySide(matrixCard(matrix), distanceCard(distances), card("Peak pages by node", peaks)),
  ];
}

/** @returns {Promise<StoredProfile[]>} */
async function storedNumaProfiles() {
  if (site.shows !== "store") return [];
  const [profiles, { ids }] = await Promise.all([storedProfiles(), ask("api/v1/numa-profiles")]);
  return profiles.filter(({ id }) => ids.includes(id));
}

/** @param {Params} params @returns {Promise<Child>} */
async function numaPage(params) {
  const profiles = await storedNumaProfiles();
  const id = params.id || profiles[0]?.id.toString();
  if (!id && !site.has_numa) {
    return emptyState(
      "No NUMA profile yet",
      "Record where a program touches memory, or import a file of numaprof's.",
      "perfsmith numa record -- ./program",
      "perfsmith import numaprof-program-1234.json",
    );
  }
  remember({ id });
  const tabs = [
    { name: "", title: "Summary", draw: numaSummaryTab },
    { name: "threads", title: "Threads", draw: numaThreadsTab },
    { name: "details", title: "Details", draw: numaDetailsTab },
    { name: "functions", title: "Functions", draw: numaFunctionsTab },
  ];
  const tab = tabs.find(({ name }) => name === params.tab) || tabs[0];
  /** @type {NumaView["ask"]} */
  const askOwn = (path, more) => ask(path, { ...more, id });
  const { accessUnit = "accesses" } = await askOwn("api/index/process-summary.json");
  const choices = profiles.map((entry) => [String(entry.id), profileTitle(entry)]);
  const choose = (/** @type {string} */ chosen) => goWith({ id: chosen, name: "", first: "" });
  return [
    h("h1", {}, "NUMA"),
    fieldRow(
      switchField(
        "tab",
        tabs.map(({ name, title }) => [title, { tab: name }, name === tab.name]),
      ),
      choices.length > 0 && selectField("id", "Profile", choices, id, choose),
    ),
    accessUnit !== "accesses" && note(`Access figures are ${accessUnit}, not counts of accesses.`),
    await tab.draw({ params, ask: askOwn, accessUnit }),
  ];
}

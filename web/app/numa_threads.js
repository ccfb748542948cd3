// The NUMA tabs about threads.
"use strict";

const THREADS_PER_PAGE = 2;

/** @param {NumaView} view @returns {Promise<Child>} */
async function numaThreadsTab(view) {
  /** @type {[NumaThread[], NumaTopology]} */
  const [threads, topology] = await Promise.all([
    view.ask("api/threads/infos.json"),
    view.ask("api/index/numa-topo.json"),
  ]);
  const linksOn = (/** @type {string} */ node) =>
    threads.flatMap((thread, index) => {
      const href = addressWith({ tab: "details", first: String(index) });
      return String(thread.numa) === node ? [h("a", { href }, `#${index}`), " "] : [];
    });
  const table = dataTable(
    [...Object.keys(topology), "-1"],
    [
      { heading: "Node", cell: nodeText },
      { heading: "Its threads", kind: "wraps", cell: linksOn },
    ],
  );
  /** @param {string} title @param {string[][]} metrics */
  const bars = (title, metrics) => {
    const series = metrics.map(([name, label, colour]) => {
      return { label, colour, data: threads.map((thread) => thread.stats?.[name] || 0) };
    });
    const labels = threads.map((_, index) => String(index));
    const format = (/** @type {number} */ count) => quantityText(count, "count");
    return card(title, barPlot(title, labels, series, format, { title: "Thread", stacked: true }));
  };
  return [
    card("Threads on each node", table),
    bars("First touches by thread", TOUCH_METRICS),
    bars(`${capitalised(view.accessUnit)} by thread`, ACCESS_METRICS),
  ];
}

/** @param {NumaPolicy | undefined} policy */
function policyText(policy) {
  const nodes = policy?.mask?.length ? `, nodes ${rangesText(policy.mask)}` : "";
  return policy ? `${policy.mode} (${policy.type}${nodes})` : "";
}

/** @param {NumaThread} thread @param {number} duration */
function threadLog({ bindingLog = [], memPolicyLog = [] }, duration) {
  const entries = [
    ...bindingLog.map(({ at, numa }) => ({ at, what: "Binding", to: nodeText(numa) })),
    ...memPolicyLog.map(({ at, policy }) => ({ at, what: "Policy", to: policyText(policy) })),
  ].sort((a, b) => a.at - b.at);
  return dataTable(entries, [
    numberColumn("At", (entry) => percentText(entry.at, duration)),
    { heading: "What", cell: (entry) => entry.what },
    { heading: "Became", kind: "wraps", cell: (entry) => entry.to },
  ]);
}

/** @param {NumaThread} thread @param {number} index @param {number} duration
 * @param {string} accessUnit */
function threadDetails(thread, index, duration, accessUnit) {
  const { clockStart = 0, clockEnd = 0 } = thread;
  const [from, to] = [clockStart, clockEnd].map((clock) => percentText(clock, duration));
  const facts = factList([
    ["Lifetime", `${from} to ${to} of the run (${percentText(clockEnd - clockStart, duration)})`],
    ["CPUs", rangesText(thread.binding || [])],
    ["Node", nodeText(thread.numa)],
    ["Memory policy", policyText(thread.memPolicy)],
    ["mbind calls", countText(thread.mbindCalls || 0)],
  ]);
  return [
    h("h2", { class: "thread" }, `Thread ${index}`),
    sideBySide(
      card("Placement", facts),
      card("Binding and policy log", threadLog(thread, duration)),
    ),
    metricPies(thread.stats || {}, accessUnit),
    sideBySide(matrixCard(thread.accessMatrix || {}), distanceCard(thread.distanceCnt || [])),
  ];
}

/** @param {NumaView} view @returns {Promise<Child>} */
async function numaDetailsTab(view) {
  /** @type {[NumaThread[], {duration: number}]} */
  const [threads, { duration }] = await Promise.all([
    view.ask("api/threads/infos.json"),
    view.ask("api/index/infos.json"),
  ]);
  const first = Math.max(0, Math.min(Number(view.params.first) || 0, threads.length - 1));
  /** @param {string} text @param {number} to @param {boolean} disabled */
  const pager = (text, to, disabled) => {
    const onclick = () => goWith({ first: String(Math.max(to, 0)) });
    return h("button", { id: text.toLowerCase(), disabled, onclick }, text);
  };
  const next = first + THREADS_PER_PAGE;
  const choices = threads.map((_, index) => [String(index)]);
  return [
    fieldRow(
      selectField("first", "From thread", choices, String(first)),
      pager("Previous", first - THREADS_PER_PAGE, first === 0),
      pager("Next", next, next >= threads.length),
    ),
    threads
      .slice(first, next)
      .map((thread, index) => threadDetails(thread, first + index, duration, view.accessUnit)),
  ];
}

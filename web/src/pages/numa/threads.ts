// The NUMA tabs about threads.
import { ask } from "../../api/ask";
import type { NumaPolicy, NumaThread } from "../../api/numa_answers";
import { addressWith, goWith } from "../../ui/address";
import { card, type Child, factList, h, sideBySide } from "../../ui/dom";
import { fieldRow, selectField } from "../../ui/fields";
import { capitalised, countText, percentText, quantityText } from "../../ui/format";
import { barPlot } from "../../ui/plot";
import { dataTable, numberColumn } from "../../ui/table";
import {
  ACCESS_METRICS,
  distanceCard,
  matrixCard,
  metricPies,
  nodeText,
  rangesText,
  TOUCH_METRICS,
} from "./figures";
import { isSampled, type NumaView } from "./view";

const THREADS_PER_PAGE = 2;

export async function numaThreadsTab(view: NumaView): Promise<Child> {
  const [threads, topology] = await Promise.all([
    ask("threads/infos.json", { id: view.id }),
    ask("index/numa-topo.json", { id: view.id }),
  ]);
  const linksOn = (node: string) =>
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
  const bars = (title: string, metrics: string[][]) => {
    const series = metrics.map(([name, label, colour]) => {
      return { label, colour, data: threads.map((thread) => thread.stats?.[name] || 0) };
    });
    const labels = threads.map((_, index) => String(index));
    const format = (count: number) => quantityText(count, "count");
    return card(title, barPlot(title, labels, series, format, { title: "Thread", stacked: true }));
  };
  return [
    card("Threads on each node", table),
    bars("First touches by thread", TOUCH_METRICS),
    bars(`${capitalised(view.report.summary.unit)} by thread`, ACCESS_METRICS),
  ];
}

function policyText(policy: NumaPolicy | undefined) {
  const nodes = policy?.mask?.length ? `, nodes ${rangesText(policy.mask)}` : "";
  return policy ? `${policy.mode} (${policy.type}${nodes})` : "";
}

function threadLog({ bindingLog = [], memPolicyLog = [] }: NumaThread, duration: number) {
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

function threadDetails(thread: NumaThread, index: number, duration: number, { report }: NumaView) {
  const { clockStart = 0, clockEnd = 0 } = thread;
  const [from, to] = [clockStart, clockEnd].map((clock) => percentText(clock, duration));
  const facts = factList([
    ["Lifetime", `${from} to ${to} of the run (${percentText(clockEnd - clockStart, duration)})`],
    ["CPUs", rangesText(thread.binding || [])],
    ["Node", nodeText(thread.numa)],
    ["Memory policy", policyText(thread.memPolicy)],
    ["mbind calls", !isSampled(report) && countText(thread.mbindCalls || 0)],
  ]);
  return [
    h("h2", { class: "thread" }, `Thread ${index}`),
    sideBySide(
      card("Placement", facts),
      card("Binding and policy log", threadLog(thread, duration)),
    ),
    metricPies(thread.stats || {}, report.threads[index], report.summary.unit),
    sideBySide(matrixCard(thread.accessMatrix || {}), distanceCard(thread.distanceCnt || [])),
  ];
}

export async function numaDetailsTab(view: NumaView): Promise<Child> {
  const [threads, { duration }] = await Promise.all([
    ask("threads/infos.json", { id: view.id }),
    ask("index/infos.json", { id: view.id }),
  ]);
  const first = Math.max(0, Math.min(Number(view.params.first) || 0, threads.length - 1));
  const pager = (text: string, to: number, disabled: boolean) => {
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
      .map((thread, index) => threadDetails(thread, first + index, duration, view)),
  ];
}

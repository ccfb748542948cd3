// What the tabs of the NUMA page share.
import type { NumaReport, NumaUse } from "../../api/numa_answers";
import type { Params } from "../../api/params";
import { fixed, type ShortName } from "../../ui/format";

export type NumaView = {
  params: Params;
  /** Of the stored profile; a file has none. */
  id: string | undefined;
  report: NumaReport;
  shortName: ShortName;
};

export const NUMA_ROWS = 10;

/** Whether it is our own recording, which sees less than numaprof's instrumentation. */
export function isSampled({ summary }: NumaReport) {
  return summary.unit !== "accesses";
}

/** The one figure for "remote": its share of what is known to be local or remote. */
export function remoteText({ remote_percent: percent }: NumaUse) {
  return percent === null ? "–" : `${fixed(percent, 1)}%`;
}

// The answers about NUMA profiles.

/** numaprof leaves out the metrics that are zero. */
export type NumaStats = Record<string, number | undefined>;
export type NumaMatrix = Record<string, number[]>;
export type NumaTopology = Record<
  string,
  { isMcdram: boolean; cpus: number[]; distance: number[] }
>;
export type NumaPolicy = { mode: string | number; type: string; mask: number[] };
export type NumaThread = {
  stats: NumaStats;
  numa: number;
  binding?: number[];
  memPolicy?: NumaPolicy;
  accessMatrix?: NumaMatrix;
  distanceCnt?: number[];
  bindingLog?: { at: number; numa: number }[];
  memPolicyLog?: { at: number; policy: NumaPolicy }[];
  clockStart?: number;
  clockEnd?: number;
  mbindCalls?: number;
};
export type NumaUse = {
  remote: number;
  local: number;
  remote_percent: number | null;
  unpinned: number;
  first_touches: number;
};
export type NumaReport = {
  summary: NumaUse & {
    unit: string;
    threads: number;
    without_address: number;
    without_node: number;
    on_stack: number;
  };
  threads: NumaUse[];
  findings: { text: string; remedy: string | null }[];
};
export type NumaRankedRow = NumaUse & {
  without_address: number;
  place: string | null;
  function: string;
  file: string;
  line: number | null;
  binary: string;
};
export type NumaFunction = {
  name: string;
  file: string;
  line: number | null;
  binary: string;
  value: number;
};
export type NumaFunctions = {
  total: number;
  parts: string[];
  rows: NumaFunction[];
  left_out: number;
};
export type NumaPair = {
  access: NumaStats;
  alloc: NumaStats;
  withoutAddress?: number;
  func: string;
  addr?: string;
};
export type NumaCode = {
  text: string | null;
  note: string | null;
  stats: Record<string, NumaPair>;
};

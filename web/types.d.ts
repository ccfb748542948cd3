// The types of the pages' scripts, and of the answers in docs/web.md as far as the pages use them.

declare const Chart: typeof import("chart.js").Chart;
type PlotConfiguration = import("chart.js").ChartConfiguration<"bar" | "scatter" | "doughnut", any>;
type PlotPlugin = import("chart.js").Plugin<"bar">;
type PlotPoint = { dataset: { label?: string }; parsed: any };
type PlotAxis = { title: string; format: (value: number) => string; more?: object };
type PointSeries = {
  label: string;
  points: { x: number; y: number }[];
  isLine?: boolean;
  colour?: string;
};

type Params = Record<string, string | undefined>;
type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<
  string,
  string | number | boolean | null | undefined | ((event: any) => void)
>;
type Page = {
  name: string;
  title: string;
  draw: (params: Params) => Promise<Child>;
  isOffered?: () => boolean;
  partOf?: string;
};
type BuiltInAnswer = { path: string; parameters: Params; answer: any };
type TableColumn<Row> = {
  heading: string;
  cell: (row: Row) => Child;
  kind?: string;
  sort?: string;
};
type TableOrder = {
  sort: string;
  isReversed: boolean;
  change: (sort: string, isReversed: boolean) => void;
};

type SiteAnswer = {
  title: string;
  shows: "store" | "file";
  has_numa: boolean;
  has_baseline: boolean;
};
type StoredProfile = {
  id: number;
  kind: string;
  name: string | null;
  host: string | null;
  start_time: string;
  duration_seconds: number;
  samples: number;
};
type BinaryRow = {
  start_time: string;
  binary: string;
  event: string;
  unit: string;
  samples: number;
  self: number;
};
type TimelineAnswer = {
  since_time: string | null;
  until_time: string | null;
  step_seconds: number;
  rows: BinaryRow[];
};

type ProfileEvent = { name: string; unit: string; total: number; samples: number | null };
type ProfileAnswer = {
  start_time: string | null;
  duration_seconds: number;
  lost_samples: number;
  has_branches: boolean;
  events: ProfileEvent[];
  facts: Params;
};
type ReportRow = {
  name: string;
  binary: string | null;
  self: number;
  total: number;
  self_percent: number;
  total_percent: number;
  calls?: number | null;
  function?: string | null;
  command?: string | null;
  tid?: number | null;
};
type ReportAnswer = { rows: ReportRow[]; left_out: number };
type DiffRow = {
  name: string;
  binary: string | null;
  before: number;
  after: number;
  before_percent: number;
  after_percent: number;
  compared: string;
  verdict: string;
};
type DiffAnswer = { summary: string; unit: string; rows: DiffRow[]; left_out: number };

type FlameFunction = { name: string; binary: string | null; kind: string; key: string };
type FlameAnswer = {
  unit: string;
  functions: FlameFunction[];
  frames: number[][];
  matched?: number;
};
type FlameFrame = {
  what: FlameFunction;
  parent: FlameFrame | null;
  children: FlameFrame[];
  depth: number;
  start: number;
  value: number;
  self: number;
  before?: number;
  change?: number;
};

type AnnotatedRow = {
  address?: string;
  text: string | null;
  file: string | null;
  line: number | null;
  self_percent: Record<string, number>;
};
type Annotation = {
  name: string;
  binary: string;
  self: Record<string, number>;
  instructions: AnnotatedRow[];
  lines: AnnotatedRow[];
  notes: string[];
};
/** A row of a code pane. Rows with the same `line` are marked together. */
type CodeRow = {
  id: string;
  line: string;
  label: string;
  text: string;
  value: number;
  details: string;
  heading?: string;
  /** Whether it belongs to the function that is shown. */
  isOwn?: boolean;
};

type OptimizerRecord = { time: string; host: string; binary: string; reason: string | null };
type Standing = OptimizerRecord & { state: string };
type Deployment = OptimizerRecord & {
  action: string;
  attempt_id: number | null;
  candidate_hash: string | null;
};
type Attempt = OptimizerRecord & {
  id: number;
  verdict: string;
  profile: string | null;
  profile_id: number | null;
  speedup: number | null;
  speedup_low: number | null;
  speedup_high: number | null;
  timing: string | null;
  original_hash: string | null;
  candidate_hash: string | null;
  bolt_version: string | null;
  bolt_flags: string | null;
};
type TimePair = { original_seconds: number; candidate_seconds: number };
type AttemptDetails = Attempt & {
  pairs: TimePair[];
  test_output: string | null;
  bolt_log: string | null;
  dyno_stats: string | null;
};
type OptimizerRecords = { standings: Standing[]; attempts: Attempt[]; deployments: Deployment[] };

type TraceBuild = {
  type: string | null;
  range: string | null;
  program: string | null;
  runs: number;
  failed: number;
  plain_seconds: number | null;
  traced_seconds: number | null;
  overhead_percent: number | null;
  trace_bytes: number | null;
  selection: string | null;
  tracing: string | null;
};
type TracedFigures = { name: string; self: number; total: number; calls: number };
type TraceSelection = {
  flags: string[];
  overhead_percent: number | null;
  functions: { name: string }[];
  model: {
    r_squared: number | null;
    error_percent: number | null;
    points: { measured_seconds: number; predicted_seconds: number }[];
  };
};
type ExperimentAnswer = {
  builds: TraceBuild[];
  functions: (TracedFigures & { self_min: number; self_max: number })[];
  inputs: (TracedFigures & { input: string })[];
  selection: TraceSelection | null;
};

/** numaprof leaves out the metrics that are zero. */
type NumaStats = Record<string, number | undefined>;
type NumaMatrix = Record<string, number[]>;
type NumaTopology = Record<string, { isMcdram: boolean; cpus: number[]; distance: number[] }>;
type NumaPolicy = { mode: string | number; type: string; mask: number[] };
type NumaThread = {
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
type NumaReport = {
  summary: {
    unit: string;
    threads: number;
    remote_percent: number | null;
    without_address: number;
  };
  findings: { text: string; remedy: string | null }[];
};
type NumaFunction = { name: string; file: string; binary: string; value: number };
type NumaFunctions = { total: number; rows: NumaFunction[]; left_out: number };
type NumaPair = { access: NumaStats; alloc: NumaStats; func: string; addr?: string };
type NumaCode = { text: string | null; note: string | null; stats: Record<string, NumaPair> };
/** What a NUMA tab is given. `ask` adds the profile's id. */
type NumaView = {
  params: Params;
  ask: (path: string, params?: Params) => Promise<any>;
  accessUnit: string;
};

// The answers of docs/web.md, as far as the pages use them.
import type {
  NumaCode,
  NumaFunctions,
  NumaMatrix,
  NumaRankedRow,
  NumaReport,
  NumaStats,
  NumaThread,
  NumaTopology,
} from "./numa_answers";

/** A list that `limit` may have cut. */
export type Rows<Row> = { rows: Row[]; left_out: number };

export type SiteAnswer = {
  title: string;
  shows: "store" | "file";
  store: string | null;
  selection: string | null;
  is_inlined: boolean;
  has_numa: boolean;
  has_baseline: boolean;
};
export type StoredProfile = {
  id: number;
  kind: string;
  name: string | null;
  host: string | null;
  start_time: string;
  duration_seconds: number;
  samples: number;
};
/** An empty store has null for both. */
export type Extent = { first_time: string; last_time: string };
type BinaryRow = {
  start_time: string;
  binary: string;
  event: string;
  unit: string;
  samples: number;
  self: number;
};
export type TimelineAnswer = {
  since_time: string | null;
  until_time: string | null;
  step_seconds: number;
  rows: BinaryRow[];
};

export type ProfileEvent = { name: string; unit: string; total: number; samples: number | null };
export type ProfileAnswer = {
  start_time: string | null;
  duration_seconds: number;
  lost_samples: number;
  has_branches: boolean;
  events: ProfileEvent[];
  binaries: string[];
  facts: Record<string, string>;
};
export type ReportRow = {
  event: string;
  name: string;
  binary: string | null;
  self: number;
  total: number;
  self_percent: number;
  total_percent: number;
  calls?: number | null;
  function?: string | null;
  file?: string | null;
  line?: number | null;
  command?: string | null;
  tid?: number | null;
};
export type CallsAnswer = Record<"rows" | "callers" | "callees", ReportRow[]>;
export type DiffRow = {
  name: string;
  binary: string | null;
  before: number;
  after: number;
  before_percent: number;
  after_percent: number;
  change_percent: number | null;
  /** Where rates are compared. */
  before_seconds: number | null;
  after_seconds: number | null;
  verdict: string;
};
type DiffAnswer = Rows<DiffRow> & { summary: string; unit: string; binaries: string[] };
export type DiffEvents = {
  before_events: ProfileEvent[];
  after_events: ProfileEvent[];
  events: string[];
};

export type FlameFunction = { name: string; binary: string | null; kind: string; key: string };
export type FlameAnswer = {
  unit: string;
  functions: FlameFunction[];
  frames: number[][];
  matched?: number;
};

/** `cells` has three numbers for each: a slice, an index into `states`, and a value. */
export type Track = { name: string; running: number; is_idle: boolean; cells: number[] };
export type TracksAnswer = { slice_seconds: number; states: string[]; tracks: Track[] };
export type MomentsAnswer = {
  unit: string;
  slice_seconds: number;
  functions: FlameFunction[];
  threads: { name: string; is_idle: boolean }[];
  /** Pairs of a parent node and a function. */
  nodes: number[];
  /** Pairs of a leaf node and a thread. */
  samples: number[];
  /** Triples of a slice, a sample and a value. */
  moments: number[];
};

export type AnnotatedRow = {
  address?: string;
  text: string | null;
  file: string | null;
  line: number | null;
  self: Record<string, number>;
  self_percent: Record<string, number>;
  total?: Record<string, number>;
  callees?: string[];
};
export type Annotation = {
  name: string;
  inlined: string | null;
  binary: string;
  file: string | null;
  self: Record<string, number>;
  self_percent: Record<string, number>;
  instructions: AnnotatedRow[];
  lines: AnnotatedRow[];
  notes: string[];
};

type OptimizerRecord = { time: string; host: string; binary: string; reason: string | null };
type BinaryStatus = {
  binary: string;
  state: string;
  reason: string | null;
  noted_time: string | null;
  attempt_id: number | null;
  speedup: number | null;
  checked?: boolean | null;
  given?: boolean | null;
};
export type HostStatus = BinaryStatus & { host: string; isRemote?: boolean };
export type Deployment = OptimizerRecord & {
  action: string;
  attempt_id: number | null;
  candidate_hash: string | null;
};
export type Attempt = OptimizerRecord & {
  id: number;
  verdict: string;
  profile: string | null;
  profile_id: number | null;
  speedup: number | null;
  speedup_low: number | null;
  speedup_high: number | null;
  timing: string | null;
  check: "checked" | "unchecked" | "given" | null;
  set: string | null;
  original_hash: string | null;
  candidate_hash: string | null;
  bolt_version: string | null;
  bolt_flags: string | null;
};
export type AttemptFigure = {
  figure: string;
  unit: string;
  original: number | null;
  candidate: number | null;
  change: number | null;
};
export type TimePair = { original_seconds: number; candidate_seconds: number };
export type AttemptDetails = Attempt & {
  pairs: TimePair[];
  figures: AttemptFigure[];
  moved: string | null;
  test_output: string | null;
  bolt_log: string | null;
  dyno_stats: string | null;
};
export type HottestBinary = {
  binary: string;
  self: number;
  self_percent: number;
  /** These three are of the latest attempt. */
  attempt_id: number | null;
  verdict: string | null;
  reason: string | null;
};
export type HottestAnswer = Rows<HottestBinary> & {
  events: string[];
  event: string | null;
  unit: string;
};

export type TraceBuild = {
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
  is_baseline: boolean;
};
export type TraceFailure = { id: number; build: number; input: string | null; failure: string };
type TracedFigures = { name: string; self: number; total: number; calls: number };
export type TraceSelection = {
  flags: string[];
  overhead_percent: number | null;
  functions: { name: string }[];
  model: {
    r_squared: number | null;
    error_percent: number | null;
    points: { measured_seconds: number; predicted_seconds: number }[];
  };
};
export type ExperimentAnswer = {
  builds: TraceBuild[];
  build: number;
  left_out: number;
  failures: TraceFailure[];
  functions: (TracedFigures & { self_min: number; self_max: number })[];
  inputs: (TracedFigures & { input: string })[];
  selection: TraceSelection | null;
};

/** Each route beneath /api/, and its answer. */
export type Answers = {
  "v1/site": SiteAnswer;
  "v1/profile": ProfileAnswer;
  "v1/warnings": { warnings: string[] };
  "v1/report": Rows<ReportRow>;
  "v1/calls": CallsAnswer;
  "v1/annotate": { functions: Annotation[]; left_out: number };
  "v1/flame": FlameAnswer;
  "v1/tracks": TracksAnswer;
  "v1/diff": DiffAnswer;
  "v1/diff-events": DiffEvents;
  "v1/diff-flame": FlameAnswer;
  "v1/extent": Extent;
  "v1/profiles": { profiles: StoredProfile[] };
  "v1/hottest": HottestAnswer;
  "v1/timeline": TimelineAnswer;
  "v1/status": {
    host: string;
    binaries: BinaryStatus[];
    other_hosts: HostStatus[];
    warnings: string[];
  };
  "v1/attempts": { attempts: Attempt[] };
  "v1/attempt": AttemptDetails;
  "v1/deployments": { deployments: Deployment[] };
  "v1/experiments": { experiments: { experiment: string; runs: number; last_time: string }[] };
  "v1/experiment": ExperimentAnswer;
  "v1/numa-profiles": { ids: number[] };
  "v1/numa-report": NumaReport;
  "v1/numa-ranking": Rows<NumaRankedRow>;
  "v1/numa-functions": NumaFunctions;
  "v1/numa-source": NumaCode;
  "v1/numa-listing": NumaCode;
  "index/infos.json": Record<string, unknown> & { duration: number };
  "index/numa-topo.json": NumaTopology;
  "index/process-summary.json": { metrics: NumaStats };
  "index/process-access-matrix.json": NumaMatrix;
  "index/process-distance-cnt.json": number[];
  "index/numa-page-stats.json": number[];
  "threads/infos.json": NumaThread[];
};

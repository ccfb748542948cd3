// The Traces page: what tracing costs, where the time goes across inputs, and the model.
import type { ExperimentAnswer, TraceBuild, TraceFailure, TraceSelection } from "../api/answers";
import { ask } from "../api/ask";
import { type Params, pick } from "../api/params";
import { addressWith, goWith, pin } from "../ui/address";
import { card, type Child, emptyState, figureRow, h, note, sideBySide } from "../ui/dom";
import { fieldRow, selectField } from "../ui/fields";
import { countText, fixed, groupBy, quantityText, secondsText } from "../ui/format";
import { barPlot, pointPlot, REST_COLOUR } from "../ui/plot";
import { drawnRowList } from "../ui/row_list";
import { dataTable, moreButton, nameCell, numberColumn } from "../ui/table";
import { command } from "./site";

/** Builds whose labels are alike are told apart by their programs' hashes, or else by number. */
function buildNames(builds: TraceBuild[]) {
  const SHORT_HASH = 8;
  const hash = (build: TraceBuild) => build.program?.slice(0, SHORT_HASH) || "build";
  const labels = builds.map((build) => {
    const label = [build.type, build.range].filter(Boolean).join(" ") || hash(build);
    return [label, build.selection && "selected", build.is_baseline && "baseline"]
      .filter(Boolean)
      .join(", ");
  });
  return labels.map((label, index) => {
    const alike = builds.filter((_, other) => labels[other] === label);
    const hashesDiffer = new Set(alike.map(hash)).size === alike.length;
    if (alike.length === 1) return label;
    return `${label} (${hashesDiffer ? hash(builds[index]) : index + 1})`;
  });
}

function ifKnown<T>(value: T | null, format: (value: T) => string) {
  return value === null ? "–" : format(value);
}

function buildCards(builds: TraceBuild[], names: string[]) {
  const buildName = (build: TraceBuild) => names[builds.indexOf(build)];
  const address = (build: TraceBuild) =>
    addressWith({ build: String(builds.indexOf(build)), function: "" });
  const percent = (value: number) => `${+fixed(value, 1)}%`;
  const bytes = (value: number) => quantityText(value, "bytes");
  const traced = builds.filter((build) => build.trace_bytes !== null);
  const bars = (
    label: string,
    valueOf: (build: TraceBuild) => number | null,
    format: (value: number) => string,
  ) => {
    const data = traced.map((build) => valueOf(build) ?? NaN);
    const tallest = Math.max(1, ...data.filter(Boolean));
    const step = format === bytes ? 2 ** Math.ceil(Math.log2(tallest / 4)) : undefined;
    return card(label, barPlot(label, traced.map(buildName), [{ label, data }], format, { step }));
  };
  const table = dataTable(builds, [
    { heading: "Build", cell: (row) => nameCell(buildName(row), address(row)) },
    numberColumn("Runs", (row) => countText(row.runs)),
    numberColumn("Failed", (row) => countText(row.failed)),
    numberColumn("Plain", (row) => ifKnown(row.plain_seconds, secondsText)),
    numberColumn("Traced", (row) => ifKnown(row.traced_seconds, secondsText)),
    numberColumn("Overhead", (row) => ifKnown(row.overhead_percent, percent)),
    numberColumn("Trace", (row) => ifKnown(row.trace_bytes, bytes)),
    { heading: "Tracing", kind: "name", cell: (row) => nameCell(row.tracing || "") },
  ]);
  const plots = sideBySide(
    bars("Overhead by build", (build) => build.overhead_percent, percent),
    bars("Trace size by build", (build) => build.trace_bytes, bytes),
  );
  return [
    card("Builds", h("div", { id: "builds" }, table), note("Each figure is the median run's.")),
    traced.length > 0 && plots,
  ];
}

function functionCards({ functions, inputs, left_out }: ExperimentAnswer, params: Params) {
  const USUAL_FUNCTIONS = 6;
  const time = (ns: number) => quantityText(ns, "nanoseconds");
  const figure = params.figure === "total" || params.figure === "calls" ? params.figure : "self";
  const hottest = functions.slice(0, USUAL_FUNCTIONS).map(({ name }) => name);
  const byName = groupBy(inputs, (row) => row.name);
  const labels = [...groupBy(inputs, (row) => row.input).keys()];
  const series = (params.function ? [params.function] : hottest).map((label) => {
    const byInput = groupBy(byName.get(label) || [], (row) => row.input);
    return { label, data: labels.map((input) => byInput.get(input)?.[0][figure] ?? NaN) };
  });
  const names = [["", "the hottest"], ...functions.map(({ name }) => [name])];
  const figures = [["", "self time"], ["total", "total time"], ["calls"]];
  const bars = barPlot(
    "Functions across inputs",
    labels.map((input) => input || "no parameters"),
    series,
    figure === "calls" ? countText : time,
    { stacked: figure === "self" },
  );
  const controls = fieldRow(
    selectField("function", "Function", names, params.function),
    selectField("figure", "Show", figures, params.figure),
  );
  const table = dataTable(functions, [
    numberColumn("Self", (row) => time(row.self)),
    numberColumn("Total", (row) => time(row.total)),
    numberColumn("Calls", (row) => countText(row.calls)),
    numberColumn("Self min", (row) => time(row.self_min)),
    numberColumn("Self max", (row) => time(row.self_max)),
    {
      heading: "Function",
      kind: "name",
      cell: (row) => nameCell(row.name, addressWith({ function: row.name })),
    },
  ]);
  return [
    card("Functions across inputs", controls, bars),
    card(
      "Functions in a mean run",
      h("div", { id: "rows" }, table),
      moreButton(left_out, "limit", () => goWith({ limit: String(4 * functions.length) })),
    ),
  ];
}

function buildField(chosen: number, names: string[]) {
  const choices = names.map((name, index) => [String(index), name]);
  const choose = (build: string) => goWith({ build, function: "" });
  return fieldRow(selectField("build", "Functions of the build", choices, String(chosen), choose));
}

async function failureCard(failures: TraceFailure[], names: string[]) {
  const USUAL_FAILURES = 10;
  const list = await drawnRowList({
    id: "failures",
    limit: ["failures", USUAL_FAILURES],
    ask: async () => ({ rows: failures, left_out: 0 }),
    draw: (rows) =>
      dataTable(rows, [
        numberColumn("Run", (row) => String(row.id)),
        { heading: "Build", cell: (row) => names[row.build] },
        { heading: "Input", cell: (row) => row.input },
        { heading: "Why", kind: "wraps", cell: (row) => row.failure },
      ]),
    none: "",
  });
  return failures.length > 0 && card("Failed runs", list);
}

function modelCard(selection: TraceSelection | null, experiment: string) {
  const title = "Model against measurement";
  if (!selection) {
    const select = h("code", {}, command("trace select", experiment));
    return card(title, note("No model yet. ", select, " chooses functions and fits one."));
  }
  const { model, functions } = selection;
  const points = model.points.map((at) => ({ x: at.measured_seconds, y: at.predicted_seconds }));
  const longest = points.reduce((most, { x }) => Math.max(most, x), 0);
  const diagonal = [0, longest].map((x) => ({ x, y: x }));
  const figures = figureRow([
    ["R² on left-out inputs", ifKnown(model.r_squared, (value) => fixed(value, 3))],
    ["mean error", ifKnown(model.error_percent, (value) => `${fixed(value, 1)}%`)],
    ["expected overhead", ifKnown(selection.overhead_percent, (value) => `${fixed(value, 2)}%`)],
    ["functions traced", String(functions.length)],
  ]);
  const scatter = pointPlot(
    "Predicted against measured run time",
    [
      { label: "input", points },
      { label: "exact", points: diagonal, isLine: true, colour: REST_COLOUR },
    ],
    { title: "Measured", format: secondsText },
    { title: "Predicted", format: secondsText },
  );
  return card(title, figures, scatter, h("pre", { tabindex: 0 }, selection.flags.join(" ")));
}

export async function tracesPage(params: Params): Promise<Child> {
  const { experiments } = await ask("v1/experiments");
  if (experiments.length === 0) {
    return emptyState(
      "No trace experiments yet",
      "Run a program plain and under uftrace, on some inputs; then choose what is worth tracing.",
      command("trace run", "-x", "NAME", "-i", "inputs.csv", "--", "./program", "{size}"),
      command("trace select", "NAME"),
    );
  }
  const newest = experiments.reduce((one, other) =>
    other.last_time > one.last_time ? other : one,
  );
  const name = params.experiment || newest.experiment;
  pin(params, { experiment: name });
  const experiment = await ask("v1/experiment", { name, ...pick(params, ["build", "limit"]) });
  const names = buildNames(experiment.builds);
  const choices = experiments.map((one) => [
    one.experiment,
    `${one.experiment} (${one.runs} runs)`,
  ]);
  const choose = (chosen: string) => goWith({ experiment: chosen, build: "", function: "" });
  return [
    h("h1", {}, "Traces"),
    fieldRow(selectField("experiment", "Experiment", choices, name, choose)),
    buildCards(experiment.builds, names),
    await failureCard(experiment.failures, names),
    buildField(experiment.build, names),
    experiment.functions.length > 0
      ? functionCards(experiment, params)
      : note("This build has no traced run that succeeded."),
    modelCard(experiment.selection, name),
  ];
}

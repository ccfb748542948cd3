// The Traces page: what tracing costs, where the time goes across inputs, and the model.
"use strict";

/** @param {TraceBuild} build */
function buildName({ type, range, program, selection }) {
  const name = [type, range].filter(Boolean).join(" ") || program?.slice(0, 8) || "build";
  return selection ? `${name}, selected` : name;
}

/** @template T
 * @param {T | null} value @param {(value: T) => string} format */
function ifKnown(value, format) {
  return value === null ? "–" : format(value);
}

/** @param {TraceBuild[]} builds */
function buildCards(builds) {
  const percent = (/** @type {number} */ value) => `${+value.toFixed(1)}%`;
  const bytes = (/** @type {number} */ value) => quantityText(value, "bytes");
  const traced = builds.filter((build) => build.trace_bytes !== null);
  /** @param {string} label @param {(build: TraceBuild) => number | null} valueOf
   * @param {(value: number) => string} format */
  const bars = (label, valueOf, format) => {
    const data = traced.map((build) => valueOf(build) ?? NaN);
    const largest = Math.max(1, ...data.filter(Boolean));
    const step = format === bytes ? 2 ** Math.ceil(Math.log2(largest / 4)) : undefined;
    return card(label, barPlot(label, traced.map(buildName), [{ label, data }], format, { step }));
  };
  const table = dataTable(builds, [
    { heading: "Build", cell: buildName },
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
    card("Builds", table, note("Each figure is the median run's.")),
    traced.length > 0 && plots,
  ];
}

/** @param {ExperimentAnswer} experiment @param {Params} params */
function functionCards({ functions, inputs }, params) {
  const USUAL_FUNCTIONS = 6;
  const time = (/** @type {number} */ ns) => quantityText(ns, "nanoseconds");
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
  return [card("Functions across inputs", controls, bars), card("Functions in a mean run", table)];
}

/** @param {TraceSelection | null} selection @param {string} experiment */
function modelCard(selection, experiment) {
  const title = "Model against measurement";
  if (!selection) {
    const command = h("code", {}, `perfsmith trace select ${experiment}`);
    return card(title, note("No model yet. ", command, " chooses functions and fits one."));
  }
  const { model, functions } = selection;
  const points = model.points.map((at) => ({ x: at.measured_seconds, y: at.predicted_seconds }));
  const longest = points.reduce((most, { x }) => Math.max(most, x), 0);
  const diagonal = [0, longest].map((x) => ({ x, y: x }));
  const figures = figureRow([
    ["R² on left-out inputs", ifKnown(model.r_squared, (value) => value.toFixed(3))],
    ["mean error", ifKnown(model.error_percent, (value) => `${value.toFixed(1)}%`)],
    ["expected overhead", ifKnown(selection.overhead_percent, (value) => `${value.toFixed(2)}%`)],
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

/** @param {Params} params @returns {Promise<Child>} */
async function tracesPage(params) {
  /** @type {{experiments: {experiment: string, runs: number, last_time: string}[]}} */
  const { experiments } = await ask("api/v1/experiments");
  if (experiments.length === 0) {
    return emptyState(
      "No trace experiments yet",
      "Run a program plain and under uftrace, on some inputs; then choose what is worth tracing.",
      "perfsmith trace run -x NAME -i inputs.csv -- ./program {size}",
      "perfsmith trace select NAME",
    );
  }
  const newest = experiments.reduce((one, other) =>
    other.last_time > one.last_time ? other : one,
  );
  const name = params.experiment || newest.experiment;
  remember({ experiment: name });
  /** @type {ExperimentAnswer} */
  const experiment = await ask("api/v1/experiment", { name });
  const choices = experiments.map((one) => [
    one.experiment,
    `${one.experiment} (${one.runs} runs)`,
  ]);
  const choose = (/** @type {string} */ chosen) => goWith({ experiment: chosen, function: "" });
  return [
    h("h1", {}, "Traces"),
    fieldRow(selectField("experiment", "Experiment", choices, name, choose)),
    buildCards(experiment.builds),
    experiment.functions.length > 0 && functionCards(experiment, params),
    modelCard(experiment.selection, name),
  ];
}

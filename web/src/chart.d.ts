// Chart.js is a script of its own, from Debian's package; npm's copy only gives the types.
declare const Chart: typeof import("chart.js").Chart;

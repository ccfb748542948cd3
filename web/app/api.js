// Asks the server, or the answers that are built into a one-file report.
"use strict";

const builtInText = document.getElementById("answers")?.textContent;
/** @type {BuiltInAnswer[] | null} */
const builtInAnswers = builtInText ? JSON.parse(builtInText) : null;
const hasServer = builtInAnswers === null;

/** The query string, without the empty parameters. @param {Params} params */
function queryOf(params) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value) query.set(name, value);
  }
  return query.toString();
}

/** Those of the parameters that are named. @param {Params} params @param {string[]} names */
function pick(params, names) {
  return /** @type {Params} */ (Object.fromEntries(names.map((name) => [name, params[name]])));
}

/** Sorts and searches a built-in report as the server would.
 * @param {ReportAnswer} report @param {Params} params @returns {ReportAnswer} */
function refineReport(report, params) {
  const wanted = (params.search || "").toLowerCase();
  const rows = report.rows.filter((row) => row.name.toLowerCase().includes(wanted));
  if (params.sort === "name") rows.sort((a, b) => a.name.localeCompare(b.name));
  if (params.sort === "binary") {
    rows.sort((a, b) => lastPart(a.binary).localeCompare(lastPart(b.binary)));
  }
  if (params.reverse) rows.reverse();
  const shown = rows.slice(0, Number(params.limit) || rows.length);
  return { ...report, rows: shown, left_out: rows.length - shown.length };
}

/** @param {BuiltInAnswer[]} answers @param {string} path @param {Params} params */
function builtInAnswer(answers, path, params) {
  const deciding = "event by bottom_up callers callees name in file metric alloc".split(" ");
  const found = answers.find(
    ({ path: own, parameters }) =>
      own === path &&
      (parameters.sort === "total") === (params.sort === "total") &&
      deciding.every((name) => (parameters[name] || "") === (params[name] || "")),
  );
  if (!found) {
    throw new Error(
      "This file has the code of the hottest functions only; perfsmith serve has all.",
    );
  }
  const isList = ["api/v1/report", "api/v1/diff", "api/v1/numa-functions"].includes(path);
  return isList ? refineReport(found.answer, params) : found.answer;
}

/** @param {string} path @param {Params} params @returns {Promise<any>} */
async function ask(path, params = {}) {
  if (builtInAnswers) return builtInAnswer(builtInAnswers, path, params);
  const token = new URLSearchParams(location.search).get("token");
  const url = path.split("/").map(encodeURIComponent).join("/") + "?" + queryOf(params);
  const response = await fetch(url, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
  }).catch(() => {
    throw new Error("The server does not answer. Is perfsmith serve still running?");
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const answer = await (isJson ? response.json() : response.text());
  if (!response.ok) throw new Error(answer.error || response.statusText);
  return answer;
}

/** Wraps an asking function so that an answer which a later question overtook never arrives.
 * @template {any[]} A
 * @template R
 * @param {(...args: A) => Promise<R>} asking @returns {(...args: A) => Promise<R>} */
function onlyLatest(asking) {
  let latest = 0;
  return (...args) => {
    const own = ++latest;
    return new Promise((resolve, reject) => {
      asking(...args).then(
        (answer) => own === latest && resolve(answer),
        (error) => own === latest && reject(error),
      );
    });
  };
}

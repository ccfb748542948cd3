// Asks the server or, in a one-file report, the answers that the server's code wrote into it.
import type { Answers } from "./answers";
import type { Params } from "./params";
import { withRanges } from "./file_range";
import { openReportFile } from "./report_file";
import { askServer } from "./server";

const keptAnswers = openReportFile();
const reportFile = keptAnswers && withRanges(keptAnswers);
export const hasServer = reportFile === null;

export function ask<Route extends keyof Answers>(route: Route, params: Params = {}) {
  const path = `api/${route}`;
  return (reportFile ? reportFile(path, params) : askServer(path, params)) as Promise<
    Answers[Route]
  >;
}

/** Wraps an asking function so that an answer which a later question overtook never arrives. */
export function onlyLatest<A extends unknown[], R>(asking: (...args: A) => Promise<R>) {
  let latest = 0;
  return (...args: A) => {
    const own = ++latest;
    return new Promise<R>((resolve, reject) => {
      asking(...args).then(
        (answer) => own === latest && resolve(answer),
        (error) => own === latest && reject(error),
      );
    });
  };
}

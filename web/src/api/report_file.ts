// Looks a question up among the answers of a one-file report; see src/web/report_answers.h.
import { type Params, sortedQuery } from "./params";

type KeptQuestion = [path: string, params: Params, chunk: number, item: number];

async function unpack<T>(line: string): Promise<T[]> {
  const text = atob(line);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** The function that answers; null if this page is no report. */
export function openReportFile() {
  const lines = document.getElementById("answers")?.textContent?.trim().split(/\s+/);
  if (!lines) return null;
  const keyOf = (path: string, params: Params) => `${path}?${sortedQuery(params)}`;
  const questions = unpack<KeptQuestion>(lines[lines.length - 1]).then(
    (all) => new Map(all.map(([path, params, ...position]) => [keyOf(path, params), position])),
  );
  const chunks: Promise<{ error?: string }[]>[] = [];
  return async (path: string, params: Params): Promise<unknown> => {
    const position = (await questions).get(keyOf(path, params));
    if (!position) {
      throw new Error("This is left out to keep the file small; perfsmith serve shows it.");
    }
    const [chunk, item] = position;
    const answer = (await (chunks[chunk] ??= unpack(lines[chunk])))[item];
    if (answer.error) throw new Error(answer.error);
    return answer;
  };
}

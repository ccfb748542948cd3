// The parameters of a page's address, and of a question. An empty one is the same as none.

export type Params = Record<string, string | undefined>;

export function searchParamsOf(params: Params) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value) query.set(name, value);
  }
  return query;
}

/** Equal for equal parameters, in whatever order they are. */
export function sortedQuery(params: Params) {
  const query = searchParamsOf(params);
  query.sort();
  return query.toString();
}

/** Those of the parameters that are named. */
export function pick(params: Params, names: string[]): Params {
  return Object.fromEntries(names.map((name) => [name, params[name]]));
}

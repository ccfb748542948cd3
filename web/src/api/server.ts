// Questions to `perfsmith serve`.
import { type Params, searchParamsOf } from "./params";

export class TokenRefused extends Error {}

/** "+05:30" */
export function zoneOffset(date: Date) {
  const east = -date.getTimezoneOffset();
  return (east < 0 ? "-" : "+") + new Date(Math.abs(east) * 60000).toISOString().slice(11, 16);
}

/** Times are shown in the browser's zone, so those that are typed must be read in it. */
function zoneParams(params: Params): Params {
  if (!params.since && !params.until && !params.base_since && !params.base_until) return {};
  const zone_offset = zoneOffset(new Date());
  return { zone: Intl.DateTimeFormat().resolvedOptions().timeZone || zone_offset, zone_offset };
}

export async function askServer(path: string, params: Params): Promise<unknown> {
  const token = new URLSearchParams(location.search).get("token");
  const query = searchParamsOf({ ...params, ...zoneParams(params) });
  const response = await fetch(`${path}?${query}`, {
    headers: token ? { Authorization: `Bearer ${token.replace(/[^!-~]/g, "?")}` } : {},
  }).catch(() => {
    throw new Error("The server does not answer. Is perfsmith serve still running?");
  });
  if (response.status === 401) throw new TokenRefused();
  const isJson = response.headers.get("Content-Type") === "application/json";
  const answer = isJson ? await response.json() : {};
  if (!response.ok) throw new Error(answer.error || `${response.status} ${response.statusText}`);
  return answer;
}

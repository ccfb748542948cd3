// What is being shown: the store, or one profile. main.ts fills it in before any page is drawn.
import type { SiteAnswer } from "../api/answers";
import { shellWord } from "../ui/format";

export const site = {} as SiteAnswer;

export function showsStore() {
  return site.shows === "store";
}

/** A command to suggest, on the store that is shown. `operands` may be users' text. */
export function command(name: string, ...operands: string[]) {
  const store = site.store ? ["--store", site.store] : [];
  return ["perfsmith", name, ...[...store, ...operands].map(shellWord)].join(" ");
}

// What the browser keeps across a reload. It may refuse to, and the pages then do without.

type StorageName = "localStorage" | "sessionStorage";

export function readSetting(where: StorageName, name: string) {
  try {
    return window[where].getItem(`perfsmith-${name}`);
  } catch {
    return null;
  }
}

export function writeSetting(where: StorageName, name: string, value: string) {
  try {
    window[where].setItem(`perfsmith-${name}`, value);
  } catch {
    // The setting then lasts only as long as the page.
  }
}

// Source beside instructions, with heat.
import { remember } from "./address";
import { card, fill, h, note, sideBySide, whenShown } from "./dom";
import { fieldRow } from "./fields";
import { largest } from "./format";

/** A row of a code pane. Rows with the same `line` are marked together. */
export type CodeRow = {
  id: string;
  line: string;
  label: string;
  text: string;
  value: number;
  details: string;
  heading?: string;
  /** What it cost with what it calls or has inlined, where that is more than its own. */
  total?: string;
  /** Whether it makes the call by which the user came here. */
  isSoughtCall?: boolean;
};

/** One scrolling pane, whose rows know the line of source that they belong to. */
function codePane(
  title: string,
  rows: CodeRow[],
  format: (value: number) => string,
  choose: (row: CodeRow) => void,
) {
  const hottest = rows.reduce((most, row) => Math.max(most, row.value), 0);
  const body = h("div", { class: "code", tabindex: 0, role: "group", "aria-label": title });
  const hasTotals = rows.some((row) => row.total);
  const elements = rows.map((row) => {
    if (row.heading) body.append(h("div", { class: "file" }, row.heading));
    const kinds = [
      "row",
      row.value > 0 && "hot",
      row.total && "calls",
      row.isSoughtCall && "sought",
    ];
    const element = h(
      "div",
      {
        class: kinds.filter(Boolean).join(" "),
        tabindex: (row.value > 0 || Boolean(row.total)) && 0,
        title: row.details,
        onclick: () => choose(row),
        onkeydown: (event: KeyboardEvent) => event.key === "Enter" && choose(row),
      },
      h("span", { class: "heat" }, row.value > 0 && format(row.value)),
      hasTotals && h("span", { class: "total" }, row.total),
      h("span", { class: "place" }, row.label),
      h("span", {}, row.text),
    );
    if (row.value > 0) element.style.setProperty("--heat", String(Math.sqrt(row.value / hottest)));
    body.append(element);
    return element;
  });

  function scrollTo(index: number) {
    body.scrollTop = elements[index].offsetTop - body.clientHeight / 2;
  }

  /** Marks the chosen row and those of its line, and scrolls to the hottest of them. */
  function mark(chosen: CodeRow, scrollsToOwn: boolean) {
    let best = rows.indexOf(chosen);
    const isHere = best >= 0;
    if (!isHere && !chosen.line) return;
    rows.forEach((row, index) => {
      const isMarked = row === chosen || (row.line !== "" && row.line === chosen.line);
      elements[index].classList.toggle("marked", isMarked);
      if (isMarked && !isHere && (best < 0 || row.value > rows[best].value)) best = index;
    });
    if (best >= 0 && (scrollsToOwn || !isHere)) scrollTo(best);
  }
  const showHottest = () => scrollTo(rows.indexOf(largest(rows, (row) => row.value)));
  const key = hasTotals && note("In blue: the cost with what is called or inlined there.");
  return { element: card(title, body, key), mark, showHottest };
}

/**
 * The panes that have rows, and a button that visits their hot spots from the hottest down.
 * They open on the first row of `openingIds` that is there.
 */
export function codePanes(
  lists: [string, CodeRow[]][],
  format: (value: number) => string,
  openingIds: (string | undefined)[],
) {
  const shown = lists.filter(([, rows]) => rows.length > 0);
  const details = h("span", { id: "code-details", class: "note", "aria-live": "polite" });
  const show = (row: CodeRow, scrollsToOwn: boolean): void => {
    panes.forEach((pane) => pane.mark(row, scrollsToOwn));
    fill(details, row.details.replace(/\n/g, " · "));
  };
  const choose = (row: CodeRow, scrollsToOwn = false): void => {
    remember({ at: row.id });
    show(row, scrollsToOwn);
  };
  const panes = shown.map(([title, rows]) => codePane(title, rows, format, choose));
  const hot = (shown[shown.length - 1]?.[1] || [])
    .filter((row) => row.value > 0)
    .sort((a, b) => b.value - a.value);
  const visitNext = () => choose(hot[++visited % hot.length], true);
  const next = h("button", { id: "next-hot", onclick: visitNext }, "Next hot spot");
  const element = h(
    "div",
    {},
    fieldRow(hot.length > 0 && next, details),
    sideBySide(panes.map((pane) => pane.element)),
  );
  const all = shown.flatMap(([, rows]) => rows);
  const opening = openingIds.map((id) => all.find((row) => row.id === id)).find(Boolean) || hot[0];
  let visited = hot.indexOf(opening);
  whenShown(element, () => {
    panes.forEach((pane) => pane.showHottest());
    if (opening) show(opening, true);
  });
  return element;
}

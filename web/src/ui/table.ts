// Tables.
import { goWith } from "./address";
import { type Child, h } from "./dom";
import { countText, fixed, type ShortName } from "./format";

export type TableColumn<Row> = {
  heading: string;
  cell: (row: Row) => Child;
  kind?: string;
  sort?: string;
};
export type TableOrder = {
  sort: string;
  isReversed: boolean;
  change: (sort: string, isReversed: boolean) => void;
};

function headingCell<R>(column: TableColumn<R>, order: TableOrder | undefined) {
  const { sort } = column;
  if (!sort || !order) return h("th", { class: column.kind, scope: "col" }, column.heading);
  const isSorted = order.sort === sort;
  const ascends = (column.kind !== "number") !== order.isReversed;
  const button = h(
    "button",
    { id: `sort-${sort}`, onclick: () => order.change(sort, isSorted && !order.isReversed) },
    column.heading,
  );
  const direction = isSorted && (ascends ? "ascending" : "descending");
  return h("th", { class: column.kind, scope: "col", "aria-sort": direction }, button);
}

export function dataTable<R>(rows: R[], choice: (TableColumn<R> | false)[], order?: TableOrder) {
  const columns = choice.flatMap((column) => (column ? [column] : []));
  const cells = (row: R) =>
    columns.map((column) => h("td", { class: column.kind }, column.cell(row)));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  const headings = columns.map((column) => headingCell(column, order));
  const table = h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body));
  return h("div", { class: "scrolls" }, table);
}

export function numberColumn<R>(
  heading: string,
  cell: (row: R) => Child,
  sort?: string,
): TableColumn<R> {
  return { heading, cell, sort, kind: "number" };
}

/** The column, but left out in a narrow window so that the names stay in view. */
export function ifRoom<R>(column: TableColumn<R>): TableColumn<R> {
  return { ...column, kind: `${column.kind || ""} if-room` };
}

/** A percentage on a bar of that length. */
export function shareCell(percent: number) {
  const cell = h("span", { class: "share" }, `${fixed(percent, 2)}%`);
  cell.style.setProperty("--share", `${percent}%`);
  return cell;
}

/** A file's name, with its path as a tooltip. */
export function pathCell(path: string | null, shortName: ShortName) {
  return h("span", { title: path }, shortName(path));
}

/** A name that may be of any length. */
export function nameCell(name: string, href?: string, title = name) {
  return h(href ? "a" : "span", { href, title }, name);
}

/** `name` is the parameter that holds the number of rows. */
export function moreButton(leftOut: number, name: string, showMore: () => void) {
  const button = h("button", { id: `more-${name}`, onclick: showMore }, "Show more");
  return leftOut > 0 && h("p", { class: "more" }, button, ` ${countText(leftOut)} not shown`);
}

/** The same for a list by time, whose length is not known. */
export function olderButton(name: string, shown: number) {
  const onclick = () => goWith({ [name]: String(4 * shown) });
  return h("p", { class: "more" }, h("button", { id: `more-${name}`, onclick }, "Show older ones"));
}

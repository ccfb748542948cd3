// Tables.
"use strict";

const TABLE_ROWS = 50;

/** @template R
 * @param {TableColumn<R>} column @param {TableOrder | undefined} order */
function headingCell(column, order) {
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

/** @template R
 * @param {R[]} rows @param {(TableColumn<R> | false)[]} choice @param {TableOrder} [order] */
function dataTable(rows, choice, order) {
  const columns = choice.flatMap((column) => (column ? [column] : []));
  const cells = (/** @type {R} */ row) =>
    columns.map((column) => h("td", { class: column.kind }, column.cell(row)));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  const headings = columns.map((column) => headingCell(column, order));
  const table = h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body));
  return h("div", { class: "scrolls" }, table);
}

/** @template R
 * @param {string} heading @param {(row: R) => Child} cell @param {string} [sort]
 * @returns {TableColumn<R>} */
function numberColumn(heading, cell, sort) {
  return { heading, cell, sort, kind: "number" };
}

/** The column, but left out in a narrow window so that the names stay in view.
 * @template R
 * @param {TableColumn<R>} column @returns {TableColumn<R>} */
function ifRoom(column) {
  return { ...column, kind: `${column.kind || ""} if-room` };
}

/** A percentage on a bar of that length. @param {number} percent */
function shareCell(percent) {
  const cell = h("span", { class: "share" }, `${percent.toFixed(2)}%`);
  cell.style.setProperty("--share", `${percent}%`);
  return cell;
}

/** A file's name, with its path as a tooltip. @param {string | null} path */
function pathCell(path) {
  return h("span", { title: path }, lastPart(path));
}

/** A name that may be of any length. @param {string} name @param {string} [href] */
function nameCell(name, href) {
  return h(href ? "a" : "span", { href, title: name }, name);
}

/** @param {number} leftOut @param {() => void} showMore */
function moreButton(leftOut, showMore) {
  const button = h("button", { id: "more", onclick: showMore }, "Show more");
  return leftOut > 0 && h("p", { class: "more" }, button, ` ${countText(leftOut)} not shown`);
}

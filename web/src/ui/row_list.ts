// A table that the user searches, sorts and lengthens, all of which the address keeps.
import type { Rows } from "../api/answers";
import { onlyLatest } from "../api/ask";
import type { Params } from "../api/params";
import { currentAddress, remember } from "./address";
import { type Child, failure, fill, h, note, refill } from "./dom";
import { moreButton, type TableOrder } from "./table";

type RowListOptions<Row> = {
  id?: string;
  /** The parameter that has the number of rows, and its default. */
  limit?: [name: string, usual: number];
  /** Gives the first rows or, with limit=0, all. */
  ask: (more: Params) => Promise<Rows<Row>>;
  draw: (rows: Row[], order: TableOrder) => Child;
  /** What the parameter "search" is sought in. */
  nameOf?: (row: Row) => string;
  /** By the parameter "sort". The first is the order in which the rows come. */
  orders?: Record<string, (left: Row, right: Row) => number>;
  none: string;
};

export const USUAL_ROWS = 50;

function arrange<Row>(rows: Row[], { nameOf, orders }: RowListOptions<Row>, params: Params) {
  const wanted = (params.search || "").toLowerCase();
  const found = rows.filter((row) => !nameOf || nameOf(row).toLowerCase().includes(wanted));
  if (orders && params.sort && Object.hasOwn(orders, params.sort)) found.sort(orders[params.sort]);
  return orders && params.reverse ? found.reverse() : found;
}

/** Nothing is asked before `refresh` is called. */
export function rowList<Row>(options: RowListOptions<Row>) {
  const { id = "rows", limit: [limitName, usual] = ["limit", USUAL_ROWS] } = options;
  const element = h("div", { id });
  let first: Promise<Rows<Row>> | undefined;
  let all: Promise<Rows<Row>> | undefined;

  const rowsFor = onlyLatest(async (params: Params, limit: number) => {
    const answer = await (first ??= options.ask({}));
    const isRearranged =
      (options.nameOf && params.search) || (options.orders && (params.sort || params.reverse));
    const needsAll = answer.left_out > 0 && (isRearranged || limit > answer.rows.length);
    return needsAll ? (all ??= options.ask({ limit: "0" })) : answer;
  });

  function change(changes: Params) {
    remember(changes);
    refresh();
  }

  async function update() {
    const { params } = currentAddress();
    const limit = Number(params[limitName]) > 0 ? Number(params[limitName]) : usual;
    const answer = await rowsFor(params, limit);
    const rows = arrange(answer.rows, options, params);
    const order: TableOrder = {
      sort: params.sort || Object.keys(options.orders || {})[0],
      isReversed: Boolean(params.reverse),
      change: (sort, isReversed) => change({ sort, reverse: isReversed ? "1" : "" }),
    };
    const leftOut = answer.left_out + Math.max(rows.length - limit, 0);
    refill(
      element,
      answer.rows.length === 0 ? note(options.none) : options.draw(rows.slice(0, limit), order),
      answer.rows.length > 0 && rows.length === 0 && note("No name holds that text."),
      moreButton(leftOut, limitName, () => change({ [limitName]: String(4 * limit) })),
    );
  }

  const refresh = () => update().catch((error) => fill(element, failure(error)));
  return { element, refresh };
}

/** The same, drawn, for a list that nothing outside it changes. */
export async function drawnRowList<Row>(options: RowListOptions<Row>) {
  const list = rowList(options);
  await list.refresh();
  return list.element;
}

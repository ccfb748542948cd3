// Source beside instructions, with heat.
"use strict";

/** One scrolling pane, whose rows know the line of source that they belong to.
 * @param {string} title @param {CodeRow[]} rows @param {(value: number) => string} format
 * @param {(row: CodeRow) => void} choose */
function codePane(title, rows, format, choose) {
  const hottest = rows.reduce((most, row) => Math.max(most, row.value), 0);
  const body = h("div", { class: "code", tabindex: 0, role: "group", "aria-label": title });
  const elements = rows.map((row) => {
    if (row.heading) body.append(h("div", { class: "file" }, row.heading));
    const element = h(
      "div",
      {
        class: row.value > 0 ? "row hot" : "row",
        tabindex: row.value > 0 && 0,
        title: row.details,
        onclick: () => choose(row),
        onkeydown: (event) => event.key === "Enter" && choose(row),
      },
      h("span", { class: "heat" }, row.value > 0 && format(row.value)),
      h("span", { class: "place" }, row.label),
      h("span", {}, row.text),
    );
    if (row.value > 0) element.style.setProperty("--heat", String(Math.sqrt(row.value / hottest)));
    body.append(element);
    return element;
  });

  /** Marks the chosen row and those of its line, and scrolls to the hottest of them.
   * @param {CodeRow} chosen @param {boolean} scrollsToOwn */
  function mark(chosen, scrollsToOwn) {
    let best = rows.indexOf(chosen);
    const isHere = best >= 0;
    if (!isHere && !chosen.line) return;
    rows.forEach((row, index) => {
      const isMarked = row === chosen || (row.line !== "" && row.line === chosen.line);
      elements[index].classList.toggle("marked", isMarked);
      if (isMarked && !isHere && (best < 0 || row.value > rows[best].value)) best = index;
    });
    if (best >= 0 && (scrollsToOwn || !isHere)) {
      body.scrollTop = elements[best].offsetTop - body.clientHeight / 2;
    }
  }
  return { element: card(title, body), mark };
}

/** The panes that have rows, and a button that visits their hot spots from the hottest down.
 * @param {[string, CodeRow[]][]} lists @param {(value: number) => string} format
 * @param {Params} params */
function codePanes(lists, format, params) {
  const shown = lists.filter(([, rows]) => rows.length > 0);
  const details = h("span", { id: "code-details", class: "note", "aria-live": "polite" });
  /** @param {CodeRow} row @param {boolean} scrollsToOwn */
  const show = (row, scrollsToOwn) => {
    panes.forEach((pane) => pane.mark(row, scrollsToOwn));
    fill(details, row.details.replace(/\n/g, " · "));
  };
  const choose = (/** @type {CodeRow} */ row, scrollsToOwn = false) => {
    remember({ at: row.id });
    show(row, scrollsToOwn);
  };
  const panes = shown.map(([title, rows]) => codePane(title, rows, format, choose));
  const hot = (shown[shown.length - 1]?.[1] || [])
    .filter((row) => row.value > 0)
    .sort((a, b) => b.value - a.value);
  let visited = 0;
  const visitNext = () => choose(hot[++visited % hot.length], true);
  const next = h("button", { id: "next-hot", onclick: visitNext }, "Next hot spot");
  const element = h(
    "div",
    {},
    hot.length > 0 && fieldRow(next, details),
    sideBySide(panes.map((pane) => pane.element)),
  );
  const first = shown.flatMap(([, rows]) => rows).find((row) => row.id === params.at) || hot[0];
  whenShown(element, () => {
    shown.forEach(([, rows], index) => {
      const own = rows.filter((row) => row.isOwn).sort((a, b) => b.value - a.value)[0];
      if (own) panes[index].mark(own, true);
    });
    if (first) show(first, true);
  });
  return element;
}

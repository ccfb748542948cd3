// Zoom and search for the SVG flame graph. Its frames come parents first.
// The same measures as in src/formats/svg.c.
const MARGIN = 10;
const GRAPH_WIDTH = 1180;
const LABEL_INSET = 3;
const CHARACTER_WIDTH = 6.7;

const byId = (id: string) => document.getElementById(id) as Element;

const frames = Array.from(byId("frames").children, (node) => {
  const [title, rect, label] = Array.from(node.children);
  const lines = (title.textContent || "").split("\n");
  return {
    node,
    rect,
    label,
    name: lines[0],
    details: lines.join("  "),
    parent: Number(node.getAttribute("data-parent")),
    x: Number(rect.getAttribute("x")),
    width: Number(rect.getAttribute("width")),
  };
});

function place(frame: { name: string; rect: Element; label: Element }, x: number, width: number) {
  const room = Math.floor((width - 2 * LABEL_INSET) / CHARACTER_WIDTH);
  const cut = room < 3 ? "" : frame.name.slice(0, room - 1) + "…";
  frame.rect.setAttribute("x", String(x));
  frame.rect.setAttribute("width", String(width));
  frame.label.setAttribute("x", String(x + LABEL_INSET));
  frame.label.textContent = frame.name.length <= room ? frame.name : cut;
}

function zoom(chosen: number) {
  const scale = GRAPH_WIDTH / frames[chosen].width;
  const inside = new Set([chosen]);
  const above = new Set();
  for (let at = frames[chosen].parent; at >= 0; at = frames[at].parent) above.add(at);
  frames.forEach((frame, index) => {
    if (inside.has(frame.parent)) inside.add(index);
    frame.node.classList.toggle("above", above.has(index));
    frame.node.classList.toggle("hidden", !above.has(index) && !inside.has(index));
    if (above.has(index)) place(frame, MARGIN, GRAPH_WIDTH);
    if (inside.has(index)) {
      place(frame, MARGIN + (frame.x - frames[chosen].x) * scale, frame.width * scale);
    }
  });
  byId("reset").classList.toggle("hidden", chosen === 0);
}

function search(text: string) {
  const wanted = text.toLowerCase();
  const counted = new Set();
  let width = 0;
  frames.forEach((frame, index) => {
    const matches = index > 0 && wanted !== "" && frame.name.toLowerCase().includes(wanted);
    frame.node.classList.toggle("match", matches);
    if (matches && !counted.has(frame.parent)) width += frame.width;
    if (matches || counted.has(frame.parent)) counted.add(index);
  });
  const percent = ((100 * width) / GRAPH_WIDTH).toFixed(1);
  byId("matched").textContent = wanted ? `Matched: ${percent}%` : "";
}

const ask = () => search(window.prompt("Highlight the functions whose name holds:") || "");

frames.forEach((frame, index) => {
  frame.node.addEventListener("click", () => zoom(index));
  frame.node.addEventListener("mouseover", () => {
    byId("details").textContent = frame.details;
  });
});
byId("reset").addEventListener("click", () => zoom(0));
byId("search").addEventListener("click", ask);
byId("search").classList.remove("hidden");
window.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    zoom(0);
    search("");
  } else if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    ask();
  }
});

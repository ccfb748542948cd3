// The flame graph, on a canvas that holds only the rows in view.
import type { FlameAnswer, FlameFunction } from "../api/answers";
import { hasServer, onlyLatest } from "../api/ask";
import type { Params } from "../api/params";
import { remember } from "../ui/address";
import { failure, fill, h, refill, themeValue } from "../ui/dom";
import { switchField } from "../ui/fields";
import { percentText, type ShortName } from "../ui/format";
import {
  flameColour,
  type FlameFrame,
  flameLevels,
  flameTree,
  frameAtPath,
  isWholeTree,
  matchedValue,
  zoomPathOf,
} from "./tree";

const FLAME_ROW = 20;
const FLAME_TALLEST = 26 * FLAME_ROW;

type AskFlame = (params: Params) => Promise<FlameAnswer>;
type FlameOptions = {
  askFor: AskFlame;
  /** Empty where there is none. */
  addressOfCode: (what: FlameFunction) => string;
  shortName: ShortName;
  amountText: (value: number, isBefore: boolean) => string;
};

export class FlameView {
  readonly element: HTMLElement;
  private readonly canvas: HTMLCanvasElement;
  private readonly spacer: HTMLElement;
  private readonly scroller: HTMLElement;
  private readonly details: HTMLElement;
  private readonly matched: HTMLElement;
  private readonly actions: HTMLElement;
  private readonly root: FlameFrame;
  private readonly isWhole: boolean;
  private readonly askZoomed: AskFlame;
  private readonly askMatched: AskFlame;
  private focus: FlameFrame;
  private path = "";
  /** The frame under the mouse or the keyboard. */
  private pointed: FlameFrame | null = null;
  private levels: FlameFrame[][] = [];
  private wanted = "";

  /** `first` is the graph without zoom. */
  constructor(
    first: FlameAnswer,
    params: Params,
    private readonly options: FlameOptions,
  ) {
    this.root = this.focus = flameTree(first);
    this.isWhole = isWholeTree(first);
    this.askZoomed = onlyLatest(options.askFor);
    this.askMatched = onlyLatest(options.askFor);

    this.canvas = h("canvas", {
      id: "flame",
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph. Arrows move, Enter zooms, C shows the code, Escape resets.",
      onmousemove: (event: MouseEvent) => this.point(this.frameUnder(event)),
      onmouseleave: () => this.point(null),
      onclick: (event: MouseEvent) => this.choose(this.frameUnder(event)),
      onkeydown: (event: KeyboardEvent) => this.press(event),
    });
    this.spacer = h("div", {}, this.canvas);
    this.scroller = h("div", { class: "flame", onscroll: () => this.draw() }, this.spacer);
    this.details = h("span", { id: "flame-details", "aria-live": "polite" });
    this.matched = h("span", { id: "flame-matched" });
    this.actions = h("span", { class: "actions" });
    const status = h("div", { class: "flame-status" }, this.details, this.matched, this.actions);
    this.element = h("div", {}, status, this.scroller);
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(status);
    this.zoom(params.zoom || "", frameAtPath(this.root, params.zoom || ""));
    this.search(params.search || "");
  }

  /** Zooms at once with the frames at hand, then with the finer ones that the server has. */
  zoom(path: string, roughly: FlameFrame) {
    this.path = path;
    this.show(roughly);
    if (!path || !hasServer || this.isWhole) return;
    this.askZoomed({ zoom: path }).then(
      (answer) => this.path === path && this.show(frameAtPath(flameTree(answer), path)),
      (error) => fill(this.details, failure(error)),
    );
  }

  choose(frame: FlameFrame | null) {
    if (!frame) return;
    const path = zoomPathOf(frame);
    if (path !== this.path) remember({ zoom: path }, { isStep: true });
    // A zoomed tree has only one branch above its focus.
    this.zoom(path, frame.depth < this.focus.depth ? frameAtPath(this.root, path) : frame);
  }

  show(focus: FlameFrame) {
    const pointedPath = this.pointed ? zoomPathOf(this.pointed) : "";
    const staysPointed = focus !== this.focus && pointedPath.startsWith(`${this.path}.`);
    this.focus = focus;
    this.pointed = null;
    if (staysPointed) this.pointed = frameAtPath(focus, pointedPath.slice(this.path.length + 1));
    const address = focus.parent && this.options.addressOfCode(focus.what);
    const reset = () => this.choose(this.root);
    refill(
      this.actions,
      address && h("a", { id: "flame-code", href: address }, "Show code"),
      focus.parent && h("button", { id: "flame-reset", onclick: reset }, "Reset zoom"),
    );
    this.describe(this.pointed || focus);
    this.layOut();
  }

  search(text: string) {
    this.wanted = text.toLowerCase();
    this.draw();
    fill(this.matched);
    if (!text) return;
    const report = (value: number, lead = "") =>
      this.wanted && fill(this.matched, `${lead}${percentText(value, this.root.value)} match`);
    if (hasServer && !this.isWhole) {
      this.askMatched({ search: text, resolution: "1" }).then(
        (answer) => report(answer.matched || 0),
        (error) => fill(this.matched, failure(error)),
      );
    } else {
      const drawn = matchedValue(this.root, (frame) => this.matches(frame));
      report(drawn, this.isWhole ? "" : "at least ");
    }
  }

  matches(frame: FlameFrame) {
    return Boolean(frame.parent) && frame.what.name.toLowerCase().includes(this.wanted);
  }

  layOut() {
    const width = this.scroller.clientWidth;
    if (!width) return;
    this.levels = flameLevels(this.focus, this.focus.value / width / 2);
    const height = Math.min(this.levels.length * FLAME_ROW, FLAME_TALLEST);
    this.spacer.style.height = `${this.levels.length * FLAME_ROW}px`;
    this.scroller.style.maxHeight = `${FLAME_TALLEST}px`;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = this.scroller.clientWidth * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    this.reveal(this.pointed || this.focus);
    this.draw();
  }

  /** Its left edge and width in pixels. */
  spanOf(frame: FlameFrame) {
    const width = this.canvas.width / devicePixelRatio;
    if (frame.depth <= this.focus.depth) return [0, width];
    const scale = width / this.focus.value;
    return [(frame.start - this.focus.start) * scale, frame.value * scale];
  }

  draw() {
    const context = this.canvas.getContext("2d");
    if (!context || this.levels.length === 0) return;
    const top = this.scroller.scrollTop;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.canvas.width, this.canvas.height);
    context.font = `12px ${themeValue("mono")}`;
    context.textBaseline = "middle";
    const characterWidth = context.measureText("m").width;
    const first = Math.floor(top / FLAME_ROW);
    for (const level of this.levels.slice(first, first + FLAME_TALLEST / FLAME_ROW + 1)) {
      for (const frame of level) {
        this.drawFrame(context, frame, frame.depth * FLAME_ROW - top, characterWidth);
      }
    }
    if (this.pointed) {
      const [x, width] = this.spanOf(this.pointed);
      context.strokeStyle = themeValue("text");
      context.lineWidth = 2;
      context.strokeRect(x + 1, this.pointed.depth * FLAME_ROW - top + 1, width - 2, FLAME_ROW - 3);
    }
    this.canvas.dataset.focus = this.focus.what.name;
  }

  drawFrame(
    context: CanvasRenderingContext2D,
    frame: FlameFrame,
    y: number,
    characterWidth: number,
  ) {
    const INSET = 4;
    const [x, width] = this.spanOf(frame);
    const isMatch = this.wanted && this.matches(frame);
    context.globalAlpha = !isMatch && (this.wanted || frame.depth < this.focus.depth) ? 0.7 : 1;
    context.fillStyle = isMatch ? "#e58af0" : flameColour(frame);
    context.fillRect(x, y, width > 2 ? width - 1 : width, FLAME_ROW - 1);
    context.globalAlpha = 1;
    const room = Math.floor((width - 2 * INSET) / characterWidth);
    if (room < 3) return;
    const { name } = frame.what;
    context.fillStyle = "#15181d";
    const label = name.length <= room ? name : `${name.slice(0, room - 1)}…`;
    context.fillText(label, x + INSET, y + FLAME_ROW / 2, width - 2 * INSET);
  }

  frameUnder(event: MouseEvent) {
    const level = this.levels[Math.floor((event.offsetY + this.scroller.scrollTop) / FLAME_ROW)];
    const isUnder = (frame: FlameFrame) => {
      const [x, width] = this.spanOf(frame);
      return x <= event.offsetX && event.offsetX < x + width;
    };
    return level?.find(isUnder) || null;
  }

  point(frame: FlameFrame | null) {
    if (frame === this.pointed) return;
    this.pointed = frame;
    this.describe(frame || this.focus);
    this.draw();
  }

  describe(frame: FlameFrame) {
    const amount = (value: number, whole: number, isBefore = false) =>
      `${this.options.amountText(value, isBefore)} (${percentText(value, whole)})`;
    const facts = [
      amount(frame.value, this.root.value),
      frame.before !== undefined && `before ${amount(frame.before, this.root.before || 0, true)}`,
      this.options.shortName(frame.what.binary),
    ];
    fill(
      this.details,
      h("b", { title: frame.what.name }, frame.what.name),
      h("span", {}, facts.filter(Boolean).join(" · ")),
    );
  }

  /** Scrolls so that the frame and a few rows below it are in view. */
  reveal(frame: FlameFrame) {
    const y = frame.depth * FLAME_ROW;
    const top = this.scroller.scrollTop;
    if (y < top || y > top + FLAME_TALLEST - 3 * FLAME_ROW) {
      this.scroller.scrollTop = y - FLAME_TALLEST / 4;
    }
  }

  neighbour(from: FlameFrame, key: string) {
    const level = this.levels[from.depth] || [];
    if (key === "ArrowLeft") return level[level.indexOf(from) - 1];
    if (key === "ArrowRight") return level[level.indexOf(from) + 1];
    if (key === "ArrowUp") return from.parent;
    const below = (this.levels[from.depth + 1] || []).filter((frame) => frame.parent === from);
    return below.sort((a, b) => b.value - a.value)[0];
  }

  press(event: KeyboardEvent) {
    const frame = this.pointed || this.focus;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.startsWith("Arrow")) {
      const next = this.neighbour(frame, event.key) || frame;
      this.point(next);
      this.reveal(next);
    } else if (event.key === "Enter") {
      this.choose(frame);
    } else if (event.key === "Escape") {
      this.choose(this.root);
    } else if (event.key.toLowerCase() === "c" && this.options.addressOfCode(frame.what)) {
      location.hash = this.options.addressOfCode(frame.what);
    } else {
      return;
    }
    event.preventDefault();
  }
}

export function directionSwitch(params: Params) {
  return switchField("direction", [
    ["Top-down", { bottom_up: "", zoom: "" }, !params.bottom_up],
    ["Bottom-up", { bottom_up: "1", zoom: "" }, Boolean(params.bottom_up)],
  ]);
}

import { html } from "./dom.js";
import { brief, bytes, millis } from "./format.js";

const COLOURS = ["#2f80ed", "#e8833a", "#27a376", "#a55eea", "#d64562"];
const INK = "#7d8794";
const GRID = { stroke: "rgba(125, 135, 148, 0.18)", width: 1 };
const HEIGHT = 140;

const named = (columns) => Object.entries(columns);

// `lines` picks [label, values, format of a second axis] from a query's history.
const CHARTS = [
  { title: "Input rate", unit: "rows/s", lines: (h) => [["arriving", h.inputRate]] },
  { title: "Process rate", unit: "rows/s", lines: (h) => [["while busy", h.processRate]] },
  { title: "Input rows", counts: true, lines: (h) => [["read", h.inputRows], ["written", h.outputRows]] },
  {
    title: "Batch duration",
    format: millis,
    lines: (h) => [["mean", h.batchDurationMs], ["longest", h.maxBatchDurationMs]],
  },
  { title: "Operation duration", unit: "per batch", format: millis, lines: (h) => named(h.operationMs) },
  {
    title: "Watermark lag",
    format: millis,
    absent: "No watermark",
    lines: (h) => [["behind the clock", h.watermarkLagMs]],
  },
  { title: "Source backlog", absent: "These sources do not report one", lines: (h) => named(h.backlog) },
  {
    title: "State size",
    absent: "No state",
    lines: (h) => [["rows", h.stateRows], ["memory", h.stateBytes, bytes]],
  },
  {
    title: "Late and malformed rows",
    counts: true,
    lines: (h) => [
      ["late", h.lateRows],
      ["malformed", h.malformedRows],
      ["no event time", h.nullEventTimeRows],
      ["future", h.futureRows],
    ],
  },
];

// Round spans in milliseconds, for an axis whose labels change their unit.
const multiples = (unit, factors) => factors.map((factor) => unit * factor);
const ROUND_SPANS = [
  ...[0.01, 0.1, 1, 10, 100, 1e3].flatMap((unit) => multiples(unit, [1, 2, 5])),
  ...multiples(1e3, [10, 20, 30]),
  ...multiples(6e4, [1, 2, 5, 10, 20, 30]),
  ...multiples(3.6e6, [1, 2, 6, 12]),
  ...[1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((days) => multiples(days * 8.64e7, [1, 2, 5])),
];

const yAxis = (scale, format, more) => ({
  scale,
  stroke: INK,
  grid: GRID,
  ticks: { show: false },
  size: 56,
  space: 28,
  values: (_, ticks) => ticks.map((tick) => format(tick)),
  ...(format === millis && { incrs: ROUND_SPANS }),
  ...more,
});

const fromZero = { range: (_, least, most) => [Math.min(0, least), most > 0 ? most * 1.1 : 1] };

const clockTime = (seconds, parts) =>
  new Date(seconds * 1000).toLocaleString(undefined, {
    hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...parts,
  });

class Chart {
  constructor(spec, parent) {
    this.spec = spec;
    this.unit = html("span", { class: "muted" });
    this.absent = html("p", { class: "absent muted" });
    this.canvas = html("div");
    parent.append(html("figure", { class: "panel" },
      html("figcaption", {}, html("h3", {}, spec.title), this.unit), this.canvas, this.absent));
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(this.canvas);
  }

  size() {
    return { width: this.canvas.clientWidth, height: HEIGHT };
  }

  makePlot(lines) {
    const format = this.spec.format ?? brief;
    const second = lines.find((line) => line[2])?.[2];
    const series = lines.map(([label, , own], index) => ({
      label,
      scale: own ? "second" : "y",
      stroke: COLOURS[index],
      fill: lines.length === 1 ? `${COLOURS[index]}1f` : null,
      width: 1.5,
      spanGaps: true,
      points: { size: 4, fill: COLOURS[index] },
      value: (_plot, value, _column, point) =>
        (own ?? format)(point == null ? this.summaries[index] : value),
    }));
    const timeAxis = {
      stroke: INK,
      grid: GRID,
      ticks: { show: false },
      size: 26,
      space: 70,
      values: (_plot, ticks, _axis, _space, step) =>
        ticks.map((tick) => clockTime(tick, step < 60 ? { second: "2-digit" } : {})),
    };
    const timeSeries = {
      label: "at",
      value: (_, seconds) => (seconds == null ? "" : clockTime(seconds, { second: "2-digit" })),
    };
    return new uPlot({
      ...this.size(),
      cursor: { y: false, sync: { key: "charts" }, drag: { x: false, y: false } },
      scales: { x: { range: () => this.range }, y: fromZero, second: fromZero },
      series: [timeSeries, ...series],
      axes: [timeAxis, yAxis("y", format),
        ...(second ? [yAxis("second", second, { side: 1, size: 62, grid: { show: false } })] : [])],
      hooks: { setLegend: [(plot) => plot.root.classList.toggle("pointed", plot.legend.idx != null)] },
    }, [], this.canvas);
  }

  draw(history, range, now) {
    this.range = range;
    const lines = this.spec.lines(history).filter(([, values]) => values.some((any) => any != null));
    const labels = lines.map(([label]) => label).join();
    if (labels !== this.labels) {
      this.plot?.destroy();
      this.plot = lines.length > 0 ? this.makePlot(lines) : null;
      this.labels = labels;
    }
    // What the legend shows while there is no cursor.
    this.summaries = lines.map(([, values]) =>
      this.spec.counts ? values.reduce((a, b) => a + b) : values.findLast((any) => any != null));
    // A count for a step that has only begun would look like a sudden fall.
    const isOpen = history.time.length > 1 && history.time.at(-1) + history.stepSeconds > now;
    const end = this.spec.counts && isOpen ? -1 : undefined;
    this.plot?.setData([history.time, ...lines.map(([, values]) => values)].map((all) => all.slice(0, end)));
    const perStep = `per ${millis(history.stepSeconds * 1000)}, with totals`;
    this.unit.textContent = this.spec.counts ? perStep : this.spec.unit;
    this.absent.hidden = lines.length > 0;
    this.absent.textContent = (history.time.length > 0 && this.spec.absent) || "No batch in this range";
  }
}

let charts;

// `range` is the first and last second of the time axis.
export function drawCharts(history, range, now) {
  charts ??= CHARTS.map((spec) => new Chart(spec, document.getElementById("charts")));
  for (const chart of charts) chart.draw(history, range, now);
}

// A pipeline's graph, with its tables' counts and expectations.

import { badge, errorNotice, html, queryLink, show, svg, table, toneOf } from "./dom.js";
import { brief, time, whole } from "./format.js";

const BOX = { width: 244, height: 78, across: 52, down: 14, letters: 26 };
// A table that several flows write shows the first of these that any of them is in.
const STATES_BY_URGENCY = ["FAILED", "RETRYING", "RUNNING", "IDLE", "QUEUED", "SKIPPED", "STOPPED"];

const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);

// Each table stands one column to the right of the furthest table that it reads.
function layOut(flows) {
  const nodes = new Map();
  for (const flow of flows) {
    const node = nodes.get(flow.target) ?? { name: flow.target, flows: [], inputs: new Set(), column: 0 };
    nodes.set(flow.target, node);
    node.flows.push(flow);
    for (const input of flow.inputs.map((name) => nodes.get(name))) {
      if (!input || input === node) continue;
      node.inputs.add(input);
      node.column = Math.max(node.column, input.column + 1);
    }
  }
  const heights = [];
  for (const node of nodes.values()) {
    node.x = node.column * (BOX.width + BOX.across);
    node.y = heights[node.column] ?? 0;
    heights[node.column] = node.y + BOX.height + BOX.down;
  }
  return [...nodes.values()];
}

function edge(from, to) {
  const [x1, y1] = [from.x + BOX.width, from.y + BOX.height / 2];
  const [x2, y2] = [to.x, to.y + BOX.height / 2];
  const bend = BOX.across / 2;
  // One that skips a column runs in the gap below a row, and not behind that row's boxes.
  const lane = from.y + BOX.height + BOX.down / 2;
  const curve = (x, fromY, toY) => `C${x + bend},${fromY} ${x + bend},${toY} ${x + BOX.across},${toY}`;
  const path = to.column - from.column === 1
    ? curve(x1, y1, y2)
    : `${curve(x1, y1, lane)} H${x2 - BOX.across} ${curve(x2 - BOX.across, lane, y2)}`;
  return svg("path", { class: "edge", d: `M${x1},${y1} ${path} m-6,-4 l6,4 l-6,4` });
}

function box({ name, flows, x, y }, queries) {
  const state = STATES_BY_URGENCY.find((any) => flows.some((flow) => flow.state === any)) ?? flows[0].state;
  const failed = sum(flows.flatMap((flow) => flow.expectations), "failed");
  const query = queries.findLast((any) => flows.some((flow) => flow.name === any.name));
  const letters = [...name];
  const shown = letters.length > BOX.letters ? `…${letters.slice(1 - BOX.letters).join("")}` : name;
  return svg("a", { class: `node ${toneOf(state)}`, href: query && queryLink(query.id) },
    svg("title", {}, name),
    svg("rect", { x, y, width: BOX.width, height: BOX.height, rx: 7 }),
    svg("text", { x: x + 12, y: y + 23, class: "title" }, shown),
    svg("text", { x: x + 12, y: y + 43 }, `${flows[0].kind} · `, svg("tspan", { class: "state" }, state.toLowerCase())),
    svg("text", { x: x + 12, y: y + 63 }, `${brief(sum(flows, "rows"))} rows written`,
      failed > 0 && svg("tspan", { class: "unmet" }, ` · ${brief(failed)} unmet`)));
}

function graph(flows, queries) {
  const nodes = layOut(flows);
  const width = Math.max(0, ...nodes.map((node) => node.x)) + BOX.width + 2;
  const height = Math.max(0, ...nodes.map((node) => node.y)) + BOX.height + BOX.down;
  return svg("svg", { class: "graph", width, height, viewBox: `-1 -1 ${width} ${height}` },
    nodes.map((node) => [...node.inputs].map((input) => edge(input, node))),
    nodes.map((node) => box(node, queries)));
}

function expectations(flows) {
  const rows = flows.flatMap((flow) => flow.expectations.map((count) => ({ flow: flow.name, ...count })));
  const share = ({ passed, failed }) => (failed > 0 ? `${brief((100 * failed) / (passed + failed))}%` : "–");
  return rows.length > 0 && html("div", { class: "scrolls expectations" }, table([
    ["Expectation", (row) => row.name, "name"],
    ["Flow", (row) => row.flow, "name optional"],
    ["Action", (row) => row.action],
    ["Passed", (row) => whole(row.passed), "number"],
    ["Failed", (row) => whole(row.failed), "number"],
    ["Share failed", share, "number optional"],
  ], rows));
}

function flowError(flow) {
  const retries = flow.retries > 0 ? ` (retries: ${flow.retries})` : "";
  const isCurrent = ["FAILED", "RETRYING"].includes(flow.state);
  return flow.error && errorNotice(`Last error of ${flow.name}${retries}`, flow.error, isCurrent ? "bad" : "plain");
}

function stateOf({ active, flows }) {
  if (active) return "running";
  return ["FAILED", "STOPPED"].find((state) => flows.some((flow) => flow.state === state)) ?? "finished";
}

export function showPipelines(pipelines, queries) {
  show("pipelines", pipelines.map((pipeline) => html("section", {},
    html("div", { class: "heading" },
      html("h2", {}, `Pipeline ${pipeline.name}`, badge(stateOf(pipeline))),
      html("span", { class: "muted" },
        `${pipeline.continuous ? "Continuous" : "Triggered"}, started ${time(pipeline.startedAt)}`)),
    pipeline.flows.map(flowError),
    html("div", { class: "panel" },
      html("div", { class: "scrolls" }, graph(pipeline.flows, queries)),
      expectations(pipeline.flows)))));
}

// The list of queries, and all but the charts of the chosen one.

import { badge, errorNotice, html, queryLink, show, table } from "./dom.js";
import { between, brief, bytes, millis, time, whole } from "./format.js";

const labelOf = (query) => query.name ?? query.id.slice(0, 8);
// A healthy query spends most of its time waiting for a window's end or for its trigger.
const isWorrying = (stall) => stall && !stall.cause.startsWith("awaiting_");

export function showQueries(queries, chosen) {
  const columns = [
    ["Name", (q) => html("a", { href: queryLink(q.id) }, labelOf(q)), "name"],
    ["State", (q) => [badge(q.state), isWorrying(q.stall) && badge("no output")]],
    ["Batch", (q) => whole(q.batchId), "number optional"],
    ["Input rows/s", (q) => brief(q.inputRate), "number"],
    ["Process rows/s", (q) => brief(q.processRate), "number optional"],
    ["Batch duration", (q) => millis(q.batchDurationMs), "number optional"],
    ["Rows read", (q) => whole(q.totals.inputRows), "number optional"],
    ["Watermark lag", (q) => millis(q.watermarkLagMs), "number optional"],
    ["State rows", (q) => whole(q.stateRows), "number optional"],
    ["Late", (q) => whole(q.totals.lateRows), "number optional"],
    ["Malformed", (q) => whole(q.totals.malformedRows), "number optional"],
  ];
  show("queries", queries.length === 0
    ? html("p", { class: "absent muted" }, "No streaming query is running.")
    : table(columns, queries, (query) => ({ "aria-current": query === chosen && "true" })));
}

const panel = (title, content, kind = "") =>
  html("div", { class: `panel ${kind}` }, html("h3", {}, title), html("div", { class: "scrolls" }, content));

const facts = (pairs) =>
  html("dl", {}, Object.entries(pairs).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));

export function showQuery(query, now) {
  const { stall, lastError } = query;
  show("query-name", labelOf(query), badge(query.state));
  show("query-notices",
    stall && html("p", { id: "stall", class: `notice ${isWorrying(stall) ? "warn" : "plain"}` }, stall.explanation),
    lastError && errorNotice(`Last error, ${time(lastError.time)}`, lastError.message,
      query.state === "failed" ? "bad" : "plain"));

  const run = facts({
    Started: time(query.startedAt),
    Trigger: query.triggerIntervalMs > 0 ? `Every ${millis(query.triggerIntervalMs)}` : "As soon as there is data",
    Runs: `${query.restarts + 1}, of which ${query.failures} failed`,
    "Rows written": whole(query.totals.outputRows),
    Watermark: time(query.watermark),
    Sink: query.sink ?? "–",
    Id: query.id,
    "Run id": query.runId,
  });
  const sources = table([
    ["Source", (source) => source.description, "name"],
    ["Rows", (source) => whole(source.rows), "number"],
    ["Latest", (source) => (source.lastRowsAt ? `${between(source.lastRowsAt, now)} ago` : "–"), "number"],
  ], query.sources);
  const watermarks = table([
    ["Input", (input) => [`${input.column} of ${input.source}`, input.holdsBack && badge("holds it back")], "name"],
    ["Delay", (input) => millis(input.delayMs), "number"],
    ["Newest event", (input) => time(input.newestEvent)],
  ], query.watermarks);
  const operators = table([
    ["Operator", (operator) => operator.name, "name"],
    ["Rows", (operator) => whole(operator.rows), "number"],
    ["Memory", (operator) => bytes(operator.bytes), "number"],
    ["RocksDB", (operator) => (operator.usesRocksDB ? "yes" : "no")],
  ], query.stateOperators);
  const workers = table([
    ["Worker", (worker) => [`${worker.worker} on ${worker.node}`, worker.skew >= 1.5 && badge("skewed")], "name"],
    ["Rows/s", (worker) => brief(worker.processRate), "number"],
    ["Rows read", (worker) => whole(worker.inputRows), "number optional"],
    ["Rows by key", (worker) => whole(worker.exchangedRows), "number optional"],
    ["Sent", (worker) => bytes(worker.bytesSent), "number optional"],
    ["State keys", (worker) => whole(worker.stateKeys), "number optional"],
    ["State", (worker) => bytes(worker.stateBytes), "number"],
    ["Skew", (worker) => worker.skew?.toFixed(2) ?? "–", "number"],
  ], query.workers);
  show("query-parts",
    panel("Run", run),
    panel("Sources", sources),
    query.watermarks.length > 0 && panel("Watermark", watermarks),
    query.stateOperators.length > 0 && panel("State", operators),
    query.workers.length > 0 && panel("Workers", workers, "wide workers"),
    panel("Plan", html("pre", { id: "plan" }, query.plan), "wide"));
}

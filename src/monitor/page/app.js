// Asks the engine for its state every second, and shows it. The address keeps what is chosen.

import { drawCharts } from "./charts.js";
import { errorNotice, html, queryLink, show } from "./dom.js";
import { between, bytes, time } from "./format.js";
import { showPipelines } from "./pipeline.js";
import { showQueries, showQuery } from "./query.js";

const RANGES = { "1 min": 60, "5 min": 300, "15 min": 900, "1 h": 3600, "3 h": 10800, "12 h": 43200, "2 days": 172800 };
const SHORTEST_AXIS_SECONDS = 30;
const REFRESH_MS = 1000;
const TIMEOUT_MS = 10000;

let seconds = RANGES["5 min"];
let latestRefresh = 0;
let timer;

async function get(path) {
  // fetch refuses an address with a password in it, which a relative one would inherit.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showEngine({ job, now, startedAt, process, retries }) {
  document.title = job ? `${job} · Tailrace` : "Tailrace";
  show("engine", [job, !retries.nextAt && `up ${between(startedAt, now)}`, bytes(process.residentBytes)]
    .filter(Boolean).join(" · "));
}

function showRetries({ now, retries: { made, limit, nextAt, failures } }) {
  const outOf = limit == null ? "" : ` of ${limit}`;
  const summary = nextAt
    ? `Retry ${made + 1}${outOf} starts in ${between(now, nextAt)}`
    : `This is retry ${made}${outOf}`;
  const notice = (failure, index) =>
    errorNotice(time(failure.time), failure.message, nextAt && index === 0 ? "bad" : "plain");
  show("retries", failures.length > 0 && html("section", {},
    html("div", { class: "heading" }, html("h2", {}, "Retries"), html("span", {}, summary)),
    html("div", { class: "failures" }, failures.toReversed().map(notice))));
}

function showRanges(query) {
  show("ranges", Object.entries(RANGES).map(([label, span]) =>
    html("a", { href: `${queryLink(query.id)}&seconds=${span}`, "aria-current": span === seconds && "true" }, label)));
}

async function load() {
  const choice = new URLSearchParams(location.hash.slice(1));
  seconds = Object.values(RANGES).find((span) => span === Number(choice.get("seconds"))) ?? seconds;
  const status = await get("api/status");
  const chosen = status.queries.find((query) => query.id === choice.get("query"))
    ?? status.queries.find((query) => query.state === "running")
    ?? status.queries.at(-1);
  if (!chosen) return { status };
  const path = `api/queries/${encodeURIComponent(chosen.id)}`;
  const [query, history] = await Promise.all([get(path), get(`${path}/history?seconds=${seconds}`)]);
  return { status, chosen, query, history };
}

function render({ status, chosen, query, history }) {
  showEngine(status);
  showRetries(status);
  showPipelines(status.pipelines, status.queries);
  showQueries(status.queries, chosen);
  document.getElementById("query").hidden = !chosen;
  if (!chosen) return;
  showRanges(query);
  showQuery(query, status.now);
  const end = Date.parse(query.endedAt ?? status.now) / 1000;
  // A young query's history fills the width, and is not squeezed against the right edge.
  const first = Math.min(history.time[0] ?? end - seconds, end - SHORTEST_AXIS_SECONDS);
  drawCharts(history, [first, end], Date.parse(status.now) / 1000);
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const mine = ++latestRefresh;
  const answer = await load().catch((error) => ({ error }));
  if (mine !== latestRefresh) return;
  timer = setTimeout(refresh, REFRESH_MS);
  document.getElementById("offline").hidden = !answer.error;
  if (answer.error) {
    show("offline", `The engine does not answer, so what is shown is old. ${answer.error.message}`);
  } else {
    render(answer);
  }
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();

// Polls the server for the view that the address names, and says when the answers stop.

import { drawCrawl } from "./crawl.js";
import { byId, clock, html, plural } from "./dom.js";
import { explain } from "./explain.js";
import { drawOverview } from "./overview.js";
import { draw, keepingPointedRow } from "./redraw.js";
import { getJson } from "./requests.js";

const REFRESH_MS = 1000;
const LATE_MS = 3000;
const GIVE_UP_MS = 10_000; // Longer than the server waits for Kafka, so that its own error can come.
const MAX_WORKERS = 20;

let [updatedAt, maxUrlLength, timer, request] = [null, Infinity];

function chosenView() {
  const address = new URLSearchParams(location.hash.slice(1));
  return { name: address.get("crawl") ?? "", reason: address.get("reason") ?? "" };
}

function showHealth(word, faults) {
  draw("health", word);
  byId("health").className = `pill ${faults.length ? "failing" : word === "live" ? "live" : "paused"}`;
  byId("faults").hidden = !faults.length;
  draw("faults", faults.map((fault) => html("p", {}, fault)));
}

function showStale(why) {
  document.body.classList.add("stale");
  showHealth("offline", [updatedAt ? `${why} The last update was at ${clock(updatedAt)}.` : why]);
}

// Returns what to do next, and the command for it.
function hint({ workers, faults, flags, totals }) {
  const hasWorkers = workers.length > 0 || faults.length > 0; // One that is starting shows as a fault.
  const first = `${hasWorkers ? "seed" : "crawl"} https://a.example/ ${flags}`;
  if (totals?.crawls === 0) return ["There are no crawls yet. This starts one:", first];
  return !hasWorkers && ["No worker is running, so nothing is fetched. This starts one:", `worker ${flags}`];
}

function showHeading(state) {
  const [{ workers, faults }, advice] = [state, hint(state)];
  const names = [...workers.slice(0, MAX_WORKERS), ...(workers.length > MAX_WORKERS ? ["and more"] : [])];
  draw("where", `${state.broker} · ${state.prefix}*`);
  draw("workers", `crawlpipe ${state.version} · ${[plural(workers.length, "worker"), ...names].join(" · ")}`);
  byId("hint").hidden = !advice;
  draw("hint", advice && [html("p", {}, advice[0]), html("code", {}, `crawlpipe ${advice[1]}`)]);
  document.body.classList.remove("stale");
  showHealth(faults.length ? "unhealthy" : workers.length ? "live" : "no workers", faults);
}

function show(state, { name, reason }) {
  const before = byId("crawl").dataset.name;
  const isOpened = name && name !== before;
  [updatedAt, maxUrlLength] = [Date.now(), state.max_url_length];
  [byId("overview").hidden, byId("crawl").hidden] = [Boolean(name), !name];
  byId("crawl").dataset.name = name;
  document.title = name ? `${name} · crawlpipe` : "crawlpipe";
  if (isOpened) byId("crawl").replaceChildren();
  keepingPointedRow(() => {
    showHeading(state);
    if (name) drawCrawl(state, name, reason);
    else drawOverview(state);
  });
  if (isOpened) {
    byId("crawl").querySelector("h2").focus();
    scrollTo(0, 0);
  } else if (before && !name) {
    byId("crawls").querySelector(`[data-key="${CSS.escape(before)}"] a`)?.focus();
  }
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const [own, view] = [(request = new AbortController()), chosenView()];
  const late = setTimeout(() => document.body.matches(".stale") || showStale("The server does not answer."), LATE_MS);
  const giveUp = setTimeout(() => own.abort(), GIVE_UP_MS);
  try {
    if (!document.hidden) show(await getJson(view.name ? "crawl" : "state", view.name ? view : {}, own.signal), view);
  } catch (error) {
    if (own === request) showStale(error.message);
  }
  [late, giveUp].forEach(clearTimeout);
  if (own === request) timer = setTimeout(refresh, REFRESH_MS);
}

byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  explain(byId("url").value, byId("name").value.trim(), maxUrlLength);
});
addEventListener("click", ({ target }) => {
  if (!target.dataset?.url) return;
  explain(target.dataset.url, target.dataset.crawl, maxUrlLength);
  byId("explanation").focus();
});
addEventListener("hashchange", refresh);
addEventListener("visibilitychange", refresh);
refresh();

// Polls the server for the state, and draws it.

import { chart } from "./chart.js";
import { GROUPS, byId, draw, getJson, html, plural } from "./dom.js";
import { explain } from "./explain.js";
import { flow, flowViewBox } from "./flow.js";
import * as lists from "./lists.js";

const REFRESH_MS = 1000;
const RATE_SAMPLES = 6;

let samples = [];

function topicRates({ sampled, written }) {
  samples = [...samples.filter((each) => each.sampled < sampled), { sampled, written }].slice(-RATE_SAMPLES);
  const seconds = sampled - samples[0].sampled;
  const gain = (topic) => Math.max(0, written[topic] - (samples[0].written[topic] ?? written[topic]));
  return Object.fromEntries(Object.keys(written).map((topic) => [topic, seconds ? gain(topic) / seconds : 0]));
}

function showHealth(word, faults) {
  byId("health").textContent = word;
  byId("health").className = `pill ${faults.length ? "failing" : word === "live" ? "live" : "paused"}`;
  byId("faults").hidden = !faults.length;
  draw("faults", faults, (all) => all.map((fault) => html("p", {}, fault)));
}

function showNames(names) {
  const chosen = byId("name").value;
  const option = (value, text) => html("option", value === chosen ? { value, selected: "" } : { value }, text);
  draw("name", names, (all) => [option("", "any crawl"), ...all.map((name) => option(name, name))]);
}

function show(state) {
  const { overview, faults } = state;
  const workers = overview.workers.map((worker) => worker.name);
  byId("where").textContent = `${state.broker} · ${state.prefix}*`;
  byId("workers").textContent =
    `crawlpipe ${state.version} · ${[plural(workers.length, "worker"), ...workers].join(" · ")}`;
  showHealth(faults.length ? "unhealthy" : workers.length ? "live" : "no workers", faults);
  showNames(overview.crawls.map((crawl) => crawl.name));
  draw("figures", overview, lists.figures);
  byId("flow").setAttribute("viewBox", flowViewBox(overview.agents));
  draw("flow", { agents: overview.agents, rates: topicRates(state) }, flow);
  draw("chart", state.timeline, chart);
  draw("crawls", overview.crawls, lists.crawls);
  draw("hosts", overview.crawls, lists.hosts);
  draw("failures", state.failures, (results) => lists.failures(results, explain));
}

async function refresh() {
  try {
    if (!document.hidden) show(await getJson("state"));
  } catch (error) {
    showHealth("offline", [error.message]);
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  explain(byId("url").value, byId("name").value);
});
draw("legend", GROUPS, lists.legend);
refresh();

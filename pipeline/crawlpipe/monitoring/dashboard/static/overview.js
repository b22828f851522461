// Draws the whole pipeline: its figures, flow, crawls, hosts and recent failures.

import { chart } from "./chart.js";
import { GROUPS, byId, count, duration, html, plural, rate, size, sum, words } from "./dom.js";
import { agentList, flow, flowViewBox } from "./flow.js";
import { draw } from "./redraw.js";
import * as rows from "./rows.js";

const MAX_REASONS = 4;
const RATE_SAMPLES = 6;
const RATE_POINTS = 4;
const FINAL_GROUPS = GROUPS.slice(0, 3);

let samples = [];

function topicRates({ sampled, written }) {
  samples = [...samples.filter((each) => each.sampled < sampled), { sampled, written }].slice(-RATE_SAMPLES);
  const seconds = sampled - samples[0].sampled;
  const gain = (topic) => Math.max(0, written[topic] - (samples[0].written[topic] ?? written[topic]));
  return Object.fromEntries(Object.keys(written).map((topic) => [topic, seconds ? gain(topic) / seconds : 0]));
}

function recentRate(timeline) {
  const rates = timeline.slice(-RATE_POINTS).map(([, of]) => sum(FINAL_GROUPS.map((group) => of[group] ?? 0)));
  return sum(rates) / Math.max(1, rates.length);
}

function figures({ totals, timeline, overview: { workers, agents, disk } }) {
  const taken = disk.folder_bytes ?? disk.topic_bytes;
  const free = disk.free_bytes == null ? "in topics" : `${size(disk.free_bytes)} free`;
  return rows.figures([
    ["Pages done", count(totals.done), `${count(totals.failed)} failed`],
    ["Queued", count(totals.open), `${plural(totals.running, "crawl")} running`],
    ["Pages a second", rate(recentRate(timeline)), "over the last few seconds"],
    ["Workers", count(workers.length), `${plural(sum(agents.map((agent) => agent.lag)), "record")} behind`],
    ["Disk", taken == null ? "unknown" : size(taken), free],
  ]);
}

function commonestReasons(crawl) {
  const groups = Object.entries({ ...crawl.totals, ...crawl.retries });
  const all = groups.flatMap(([group, counts]) => Object.entries(counts).map((pair) => [group, ...pair]));
  const commonest = all.sort((one, other) => other[2] - one[2]).slice(0, MAX_REASONS);
  const key = ([group, reason, number]) => html("span", { class: `key ${group}` }, `${reason} ${count(number)}`);
  const more = all.length > MAX_REASONS && html("span", {}, `${all.length - MAX_REASONS} more`);
  return html("div", { class: "legend" }, commonest.map(key), more);
}

function crawlRow(crawl) {
  const begun = crawl.done + crawl.open > 0;
  const left = crawl.seconds_left && `about ${duration(crawl.seconds_left)} left`;
  return rows.row(
    crawl.name,
    html("h3", {}, rows.crawlLink(crawl.name), rows.statePill(crawl)),
    begun && rows.facts(`${count(crawl.done)} done`, crawl.open && `${count(crawl.open)} queued`, left),
    begun && [rows.progressBar(crawl), commonestReasons(crawl)],
    crawl.waiting_for && `Waiting for ${crawl.waiting_for}.`,
  );
}

function crawlsLeftOut(byState) {
  const counts = Object.entries(byState).map(([state, number]) => `${count(number)} ${state}`);
  return counts.length > 0 && [`Not shown: ${counts.join(", ")}. See `, html("code", {}, "crawlpipe list")];
}

function restrictedRow({ host, why, crawls }) {
  const links = crawls.map((name, index) => [index ? ", " : " in ", rows.crawlLink(name)]);
  return rows.row(host, [html("code", {}, host), links], !crawls.length && "nothing queued", `Under ${why}.`);
}

const failureRow = (result) => rows.resultRow(result, [rows.reasonOf(result), " in ", rows.crawlLink(result.crawl)]);

function drawLists(state) {
  const list = (id, all, empty, more) => draw(id, rows.list(all, { empty, more }));
  const hosts = state.hosts.map((host) => rows.hostRow(host, host.crawl));
  const moreHosts = state.more_restricted && `And ${count(state.more_restricted)} more.`;
  const moreFailures = state.more_failures && `And ${count(state.more_failures)} more: open a crawl for its own.`;
  list("crawls", state.overview.crawls.map(crawlRow), "No crawls yet.", crawlsLeftOut(state.more_crawls));
  list("hosts", hosts, "No host holds a crawl up.", rows.queuedElsewhere(state.queued_elsewhere));
  list("restricted", state.restricted.map(restrictedRow), "There are none.", moreHosts);
  list("failures", state.failures.map(failureRow), "Nothing has failed.", moreFailures);
}

export function drawOverview(state) {
  const [{ agents, crawls }, rates] = [state.overview, topicRates(state)];
  draw("figures", figures(state));
  byId("flow").setAttribute("viewBox", flowViewBox(agents));
  draw("flow", flow(agents, rates));
  draw("agents", agentList(agents, rates));
  draw("chart", chart(state.timeline, byId("chart").clientWidth - 2));
  draw("legend", GROUPS.map((group) => html("span", { class: `key ${group}` }, words(group))));
  draw("names", crawls.map(({ name }) => html("option", { value: name })));
  drawLists(state);
}

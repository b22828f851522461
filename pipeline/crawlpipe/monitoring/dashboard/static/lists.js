// Draws the figures, the crawls, the slowest hosts and the recent failures.

import { GROUPS, clock, count, duration, html, plural, rate, size, sum, words } from "./dom.js";

const MAX_CRAWLS = 50;
const MAX_HOSTS = 10;
const MAX_REASONS = 4;
const STATES = ["running", "paused", "cancelled", "finished"];

const emptyNote = (text) => html("p", { class: "empty" }, text);
const total = (reasons) => sum(Object.values(reasons));

export function table(headings, rows) {
  const heading = ([text, kind = ""]) => html("th", { class: kind }, text);
  const cell = (content, index) => html("td", { class: headings[index][1] ?? "" }, content);
  const head = html("tr", {}, headings.map(heading));
  const row = (cells) => html("tr", {}, cells.map(cell));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, rows.map(row)));
}

export function figures({ crawls, workers, agents, disk }) {
  const all = (field) => sum(crawls.map((crawl) => crawl[field]));
  const failed = sum(crawls.map((crawl) => total(crawl.totals.failure)));
  const running = crawls.filter((crawl) => crawl.state === "running" && crawl.open).length;
  const taken = disk.folder_bytes ?? disk.topic_bytes;
  const free = disk.free_bytes == null ? "in topics" : `${size(disk.free_bytes)} free`;
  return [
    ["Pages done", count(all("done")), `${count(failed)} failed`],
    ["Queued", count(all("open")), `${plural(running, "crawl")} running`],
    ["Pages a second", rate(all("rate")), "over the last few seconds"],
    ["Workers", count(workers.length), `${plural(sum(agents.map((agent) => agent.lag)), "record")} behind`],
    ["Disk", taken == null ? "unknown" : size(taken), free],
  ].map(([name, value, note]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "quiet" }, note)),
  );
}

export const legend = (groups) => groups.map((group) => html("span", { class: `key ${group}` }, words(group)));

function barSegment(kind, number) {
  const part = html("span", { class: kind, title: `${words(kind)}: ${count(number)}` });
  part.style.flexGrow = number;
  return number > 0 && part;
}

function reasons(crawl) {
  const groups = Object.entries({ ...crawl.totals, ...crawl.retries });
  const all = groups.flatMap(([group, counts]) => Object.entries(counts).map((pair) => [group, ...pair]));
  const commonest = all.sort((one, other) => other[2] - one[2]).slice(0, MAX_REASONS);
  return commonest.map(([group, reason, number]) =>
    html("span", { class: `key ${group}` }, `${reason} ${count(number)}`),
  );
}

function crawlRow(crawl) {
  const facts = [`${count(crawl.done)} done`, crawl.open && `${count(crawl.open)} queued`];
  if (crawl.seconds_left) facts.push(`about ${duration(crawl.seconds_left)} left`);
  if (crawl.waiting_for) facts.push(`waiting for ${crawl.waiting_for}`);
  const finalGroups = GROUPS.filter((group) => group in crawl.totals);
  const ended = finalGroups.map((group) => barSegment(group, total(crawl.totals[group])));
  const begun = crawl.done + crawl.open > 0;
  const state = begun || crawl.state !== "running" ? crawl.state : "no pages yet";
  return html(
    "article",
    { class: "crawl" },
    html("h3", {}, crawl.name),
    html("span", { class: state === crawl.state ? `pill ${state}` : "pill" }, state),
    begun && html("span", { class: "quiet facts" }, facts.filter(Boolean).join(" · ")),
    begun && html("div", { class: "bar" }, ended, barSegment("queued", crawl.open)),
    begun && html("div", { class: "legend" }, reasons(crawl)),
  );
}

export function crawls(all) {
  if (!all.length) return emptyNote("No crawls yet.");
  const rank = (crawl) => (crawl.done + crawl.open ? STATES.indexOf(crawl.state) : STATES.length);
  const sorted = [...all].reverse().sort((one, other) => rank(one) - rank(other));
  const more = all.length > MAX_CRAWLS && emptyNote(`${count(all.length - MAX_CRAWLS)} more are not shown.`);
  return [...sorted.slice(0, MAX_CRAWLS).map(crawlRow), more];
}

export function hosts(all) {
  const running = all.filter((crawl) => crawl.state === "running");
  const slow = running.flatMap((crawl) => crawl.hosts.map((host) => ({ ...host, crawl: crawl.name })));
  const needed = (host) => host.seconds_left ?? Number.MAX_VALUE;
  const rows = slow
    .sort((one, other) => needed(other) - needed(one))
    .slice(0, MAX_HOSTS)
    .map((host) => [
      html("code", { title: `In the crawl ${host.crawl}` }, host.host),
      html("span", { title: host.why }, host.why),
      count(host.open),
      host.seconds_left ? duration(host.seconds_left) : "–",
    ]);
  const headings = [["Host"], ["Waiting for", "fills"], ["Queued", "number"], ["At least", "number"]];
  return rows.length ? table(headings, rows) : emptyNote("No host holds a crawl up.");
}

export function failures(results, explain) {
  const rows = results.map((result) => {
    const button = html("button", { class: "link", title: result.url }, result.url);
    button.addEventListener("click", () => explain(result.url, result.crawl));
    const reason = html("span", { class: "key failure", title: result.detail ?? "" }, result.reason);
    return [reason, button, result.fetched_at ? clock(result.fetched_at) : "–"];
  });
  return rows.length ? table([["Reason"], ["URL", "fills"], ["At", "number"]], rows) : emptyNote("Nothing has failed.");
}

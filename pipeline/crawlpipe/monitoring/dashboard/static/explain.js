// The explain box: a URL's redirect series, its path from the seed, and its tries.

import { byId, clock, getJson, html, words } from "./dom.js";
import { table } from "./lists.js";

let latest = 0;

const section = (heading, body) => html("div", { class: "scrolls" }, html("h4", {}, heading), body);
const seconds = (number) => (number == null ? "–" : `${number.toFixed(2)} s`);

function hop({ url, status, priority, group, reason, here }) {
  return html(
    "li",
    { class: `${group ?? ""} ${here ? "here" : ""}` },
    html("b", {}, status ?? "–"),
    reason ?? group ?? "not ended",
    html("code", {}, url),
    html("small", {}, `priority ${Number(priority.toPrecision(3))}`),
  );
}

function tries(visits) {
  const rows = visits
    .flatMap((visit) => visit.tries)
    .map((tried) => [
      tried.at ? clock(tried.at) : "–",
      html("span", { class: `key ${tried.group}` }, words(tried.group)),
      tried.reason ?? "expired",
      html("span", { title: tried.detail ?? "" }, tried.detail),
      seconds(tried.waited_seconds),
      seconds(tried.elapsed_seconds),
      html("code", {}, `${tried.result.topic} ${tried.result.partition}:${tried.result.offset}`),
    ]);
  const headings = [
    ["At"],
    ["Group"],
    ["Reason"],
    ["Detail", "fills"],
    ["Waited", "number"],
    ["Took", "number"],
    ["Result"],
  ];
  return rows.length > 0 && section("Tries", table(headings, rows));
}

function report({ url, crawl, summary, series, path, visits, robots, other_crawls: others }) {
  const step = (each) => html("li", {}, html("span", { class: "quiet" }, each.how), html("code", {}, each.url));
  return [
    html("div", {}, html("h3", {}, url, html("span", { class: "pill" }, crawl)), html("p", {}, summary)),
    series.length > 0 && html("ol", { class: "series", "aria-label": "Redirect series" }, series.map(hop)),
    path.length > 0 && section("Path from its seed", html("ol", { class: "path" }, path.map(step))),
    tries(visits),
    robots && !robots.allowed && html("p", {}, `${robots.url} forbids it: ${robots.rule}`),
    others.length > 0 && html("p", { class: "quiet" }, `Also in ${others.join(", ")}.`),
  ].filter(Boolean);
}

export async function explain(url, name) {
  const [box, number] = [byId("explanation"), ++latest];
  [byId("url").value, byId("name").value] = [url, name];
  box.replaceChildren(html("p", { class: "quiet" }, "Reading the log…"));
  const failed = (error) => [html("p", { class: "key failure" }, error.message)];
  const parts = await getJson(`explain?${new URLSearchParams({ url, name })}`).then(report, failed);
  if (number !== latest) return;
  box.replaceChildren(...parts);
  box.scrollIntoView({ block: "nearest" });
}

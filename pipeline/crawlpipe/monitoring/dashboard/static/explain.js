// The explain box: a URL's redirect series, its path from the seed, and its tries.

import { byId, count, html, moment, seconds, words } from "./dom.js";
import { getJson } from "./requests.js";
import { facts, list, row } from "./rows.js";

const MAX_OTHER_CRAWLS = 10;

let latest = 0;

const section = (heading, body) => html("div", {}, html("h4", {}, heading), body);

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

function tryRow(tried, index) {
  const { topic, partition, offset } = tried.result;
  const waited = tried.waited_seconds && `waited ${seconds(tried.waited_seconds)}`;
  const took = tried.elapsed_seconds != null && `took ${seconds(tried.elapsed_seconds)}`;
  return row(
    index,
    html("span", { class: `key ${tried.group}` }, `${tried.reason ?? "expired"} → ${words(tried.group)}`),
    facts(tried.at && moment(tried.at), waited, took, `${topic} ${partition}:${offset}`),
    tried.detail,
  );
}

function alsoIn(others) {
  const rest = others.length > MAX_OTHER_CRAWLS ? ` and ${count(others.length - MAX_OTHER_CRAWLS)} more` : "";
  return html("p", { class: "quiet" }, `Also in ${others.slice(0, MAX_OTHER_CRAWLS).join(", ")}${rest}.`);
}

function report({ url, crawl, summary, series, path, visits, robots, other_crawls: others }) {
  const step = (each) => html("li", {}, html("span", { class: "quiet" }, each.how), html("code", {}, each.url));
  const tries = visits.flatMap((visit) => visit.tries);
  return [
    html("div", {}, html("h3", {}, url, html("span", { class: "pill" }, crawl)), html("p", {}, summary)),
    series.length > 0 && section("Redirects", html("ol", { class: "series" }, series.map(hop))),
    path.length > 0 && section("Path from its seed", html("ol", { class: "path" }, path.map(step))),
    tries.length > 0 && section("Tries", list(tries.map(tryRow))),
    robots && !robots.allowed && html("p", {}, `${robots.url} forbids it: ${robots.rule}`),
    others.length > 0 && alsoIn(others),
  ].filter(Boolean);
}

async function ask(url, name, maxLength) {
  if (url.length <= maxLength) return report(await getJson("explain", { url, name }));
  throw new Error(`The URL is too long: it has ${count(url.length)} characters, and crawls take ${count(maxLength)}.`);
}

// An empty name searches all crawls.
export async function explain(url, name, maxLength) {
  const [box, number] = [byId("explanation"), ++latest];
  byId("url").value = url;
  box.replaceChildren(html("p", { class: "quiet" }, "Reading the log…"));
  const parts = await ask(url, name, maxLength).catch((error) => [html("p", { class: "key failure" }, error.message)]);
  if (number !== latest) return;
  box.replaceChildren(...parts);
  box.scrollIntoView({ block: "nearest" });
}

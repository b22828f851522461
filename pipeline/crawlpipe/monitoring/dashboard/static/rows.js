// The parts that both views are made of. Nothing in a row is cut: long text wraps.

import { GROUPS, count, duration, html, moment, seconds, sum } from "./dom.js";

export const total = (reasons) => sum(Object.values(reasons));
export const facts = (...all) => all.filter(Boolean).join(" · ");
export const crawlAddress = (crawl, reason) => `#${new URLSearchParams(reason ? { crawl, reason } : { crawl })}`;
export const crawlLink = (name) => html("a", { href: crawlAddress(name) }, name);

export function row(key, subject, aside, ...details) {
  return html(
    "li",
    { "data-key": key },
    html("div", { class: "subject" }, subject),
    html("div", { class: "aside" }, aside),
    details.filter(Boolean).map((detail) => html("div", { class: "detail" }, detail)),
  );
}

// `more` says what the rows leave out. A list with another `key` replaces this one, even while that is in use.
export function list(rows, { empty, more, key = "" } = {}) {
  return [
    html("ul", { class: "rows", "data-key": key }, rows),
    more ? html("p", { class: "more" }, more) : empty && !rows.length && html("p", { class: "empty" }, empty),
  ];
}

export function figures(all) {
  return all.map(([name, value, note]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "quiet" }, note)),
  );
}

export function statePill({ state, done, open }) {
  const isNew = state === "running" && !done && !open;
  return html("span", { class: isNew ? "pill" : `pill ${state}` }, isNew ? "no pages yet" : state);
}

function barSegment(kind, number) {
  const part = html("span", { class: kind, "data-key": kind });
  part.style.flexGrow = number;
  return number > 0 && part;
}

export function progressBar({ totals, open }) {
  const ended = GROUPS.filter((group) => group in totals).map((group) => barSegment(group, total(totals[group])));
  return html("div", { class: "bar" }, ended, barSegment("queued", open));
}

// `crawl` is null in a list that has only one crawl's.
export function hostRow(host, crawl) {
  const left = host.seconds_left && `${duration(host.seconds_left)} left`;
  const response = host.response_seconds != null && `${seconds(host.response_seconds)} a response`;
  return row(
    `${crawl} ${host.host}`,
    [html("code", {}, host.host), crawl && [" in ", crawlLink(crawl)]],
    facts(response, `${count(host.open)} queued`, left),
    `Waiting for ${host.why}.`,
  );
}

export const queuedElsewhere = (number) => number > 0 && `${count(number)} more are queued on other hosts.`;

// Its URL is a button that explains it.
export function resultRow(result, summary, aside = result.fetched_at && moment(result.fetched_at)) {
  const button = html("button", { class: "link", "data-url": result.url, "data-crawl": result.crawl }, result.url);
  return row(`${result.crawl} ${result.url} ${result.fetched_at}`, summary, aside, button, result.detail);
}

export const reasonOf = (result) => html("span", { class: `key ${result.group}` }, result.reason);

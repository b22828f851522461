// Draws one crawl: its figures, hosts, reasons, settings and latest results.

import { count, dateAndClock, duration, html, moment, plural, rate, words } from "./dom.js";
import { draw } from "./redraw.js";
import * as rows from "./rows.js";

const section = (id, heading, ...body) => html("section", { id }, html("h2", {}, heading), body);
const command = (number, text) => number > 0 && [`And ${count(number)} more: `, html("code", {}, `crawlpipe ${text}`)];

function title(name, pill, note) {
  const back = html("a", { href: "#" }, "All crawls");
  return html("section", { class: "wide title" }, html("h2", { tabindex: -1 }, name), pill, back, note);
}

function figures({ status, started_at: started, ended_at: ended }) {
  const elapsed = started && (ended ?? Date.now() / 1000) - started;
  const left = status.seconds_left ? `about ${duration(status.seconds_left)} left` : "time left unknown";
  const isTimed = elapsed > 0 && (ended || status.state === "running");
  return rows.figures([
    ["Pages done", count(status.done), `${count(rows.total(status.totals.failure))} failed`],
    ["Queued", count(status.open), status.state === "running" && status.open > 0 && left],
    ["Pages a second", rate(status.rate), isTimed && `${rate(status.done / elapsed)} on average`],
    [ended ? "Took" : "Since its start", elapsed ? duration(elapsed) : "–", status.refreshes > 0 && "in this pass"],
  ]);
}

function times({ status, started_at: started, ended_at: ended }) {
  const all = [
    ["Started", started && dateAndClock(started * 1000)],
    ["Ended", ended && dateAndClock(ended * 1000)],
    ["Refreshed", status.refreshes && plural(status.refreshes, "time")],
    ["Next pass", status.next_refresh_at && dateAndClock(status.next_refresh_at)],
  ];
  const known = all.filter(([, value]) => value).map(([name, value]) => rows.row(name, name, value));
  return rows.list(known, { empty: "It has not started." });
}

function settings(changed) {
  const row = ([key, value]) => rows.row(key, html("code", {}, key), html("code", {}, JSON.stringify(value)));
  return rows.list(Object.entries(changed).map(row), { empty: "All are the defaults." });
}

function reasons({ totals, retries, dropped, cuts, documents }) {
  const row = (kind, note) => (pair) =>
    rows.row(
      `${note} ${pair[0]}`,
      [html("span", { class: `key ${kind}` }, pair[0]), html("span", { class: "quiet" }, ` ${note}`)],
      count(pair[1]),
    );
  const ofGroups = (groups, unit) =>
    Object.entries(groups).map(([group, counts]) => Object.entries(counts).map(row(group, `${unit}${words(group)}`)));
  const others = { "links not followed": dropped, "pages cut short": cuts, documents: documents ?? {} };
  const rest = Object.entries(others).map(([note, counts]) => Object.entries(counts).map(row("queued", note)));
  return rows.list([ofGroups(totals, ""), ofGroups(retries, "tries, "), rest].flat(2), { empty: "No results yet." });
}

function failures({ status, failures: shown, more_failures: more }, chosen, flags) {
  const choice = (reason, text) => {
    const link = html("a", { href: rows.crawlAddress(status.name, reason), "aria-current": reason === chosen }, text);
    return html("li", { "data-key": reason }, link);
  };
  const counts = Object.entries(status.totals.failure);
  const choices = counts.map(([reason, number]) => choice(reason, `${reason} ${count(number)}`));
  const all = `export ${status.name} --group failure${chosen && ` --reason ${chosen}`} ${flags}`;
  const empty = chosen ? `Nothing has failed as ${chosen}.` : "Nothing has failed.";
  const row = (each) => rows.resultRow(each, rows.reasonOf(each));
  return [
    html("ul", { class: "choices", "aria-label": "Reason" }, choice("", "all"), choices),
    rows.list(shown.map(row), { empty, more: command(more, all), key: chosen }),
  ];
}

function hosts({ status, queued_elsewhere: elsewhere }) {
  const all = status.hosts.map((host) => rows.hostRow(host, null));
  return rows.list(all, { empty: "Nothing is queued.", more: rows.queuedElsewhere(elsewhere) });
}

function retrying({ retrying: shown, more_retrying: more }) {
  const row = (each) => rows.resultRow(each, rows.reasonOf(each), each.retry_at && `due at ${moment(each.retry_at)}`);
  const rest = more > 0 && `And ${count(more)} more that wait for their time.`;
  return rows.list(shown.map(row), { empty: "No page waits for another try.", more: rest });
}

function pages({ status, pages: shown, more_pages: more }, flags) {
  const row = (each) => rows.resultRow(each, each.title || html("span", { class: "quiet" }, "No title"));
  return rows.list(shown.map(row), { empty: "None yet.", more: command(more, `export ${status.name} ${flags}`) });
}

export function drawCrawl({ crawl, flags }, name, reason) {
  if (!crawl) return draw("crawl", title(name, null, html("p", {}, "There is no crawl of this name.")));
  const { status } = crawl;
  const column = (...sections) => html("div", { class: "column" }, sections);
  draw(
    "crawl",
    title(name, rows.statePill(status), status.waiting_for && html("p", {}, `Waiting for ${status.waiting_for}.`)),
    html("dl", { class: "figures" }, figures(crawl)),
    column(
      section("crawl-hosts", "Hosts", hosts(crawl)),
      section("reasons", "Reasons", reasons(status)),
      section("times", "Times", times(crawl)),
      section("settings", ["Settings ", html("small", {}, "that differ from the defaults")], settings(crawl.settings)),
      section("pages", "Recent pages", pages(crawl, flags)),
    ),
    column(
      section("retrying", "Being retried", retrying(crawl)),
      section("crawl-failures", "Failures", failures(crawl, reason, flags)),
    ),
  );
}

// Draws the topics and the agents that join them.

import { GROUPS, count, html, plural, rate, svg, words } from "./dom.js";
import { list, row } from "./rows.js";

const TOPIC = { width: 92, height: 46 };
const AGENT = { width: 112, height: 58 };
const ROW = 84;
const LOWER_ROW = 172;
const GROUPS_LEFT = 936;
const TOPICS = { seeds: [48, ROW], orders: [332, ROW], fetched: [616, ROW], redirects: [616, LOWER_ROW] };
const AGENTS = { admit: [190, ROW], fetch: [474, ROW], classify: [758, ROW], redirect: [474, LOWER_ROW] };
const [FIRST_FEATURE_ROW, FEATURE_ROW_HEIGHT] = [272, 74];

// Each arrow, and the topic whose traffic makes it move.
const ARROWS = [
  ["M94 84H130", "seeds"],
  ["M246 84H282", "seeds"],
  ["M378 84H414", "orders"],
  ["M530 84H566", "fetched"],
  ["M662 84H698", "fetched"],
  ["M758 55V32Q758 20 746 20H344Q332 20 332 32V57", "fetched"],
  ["M758 113V160Q758 172 746 172H666", "redirects"],
  ["M570 172H534", "redirects"],
  ["M418 172H344Q332 172 332 160V111", "redirects"],
  ["M474 201V210Q474 222 486 222H852Q864 222 864 210V96Q864 84 876 84", "redirects", "joins"],
  ["M814 84H876", "fetched", "joins"],
];
const NOTES = [
  [545, 13, "links and verdicts"],
  [368, 190, "revisit orders"],
];

const groupRow = (index) => 22 + index * 37.6;
const topicOf = (group) => group.replaceAll("_", "-");

function arrow(path, moving, joins) {
  const head = joins ? {} : { "marker-end": moving ? "url(#moving-head)" : "url(#head)" };
  return svg("path", { d: path, class: moving ? "arrow moving" : "arrow", ...head });
}

function box([x, y], { width, height }, kind, name, ...notes) {
  const top = 4 - 7 * notes.length;
  return svg(
    "g",
    { class: kind, transform: `translate(${x} ${y})` },
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: kind === "topic" ? 5 : 14 }),
    svg("text", { y: top, class: "name" }, name),
    notes.map((note, index) => svg("text", { y: top + 16 + 14 * index, class: "note" }, note)),
  );
}

function workersOf({ workers, unowned }) {
  return !workers ? "no worker" : unowned.length ? `${unowned.length} unowned` : plural(workers, "worker");
}

function agentBox(agent, at) {
  const kind = agent.unowned.length || agent.overdue ? "agent troubled" : "agent";
  return box(at, AGENT, kind, agent.stage, workersOf(agent), `lag ${count(agent.lag)}`);
}

function groupBox(group, index, perSecond) {
  return svg(
    "g",
    { class: `sink ${group}`, transform: `translate(${GROUPS_LEFT} ${groupRow(index)})` },
    svg("rect", { y: -15, width: 242, height: 30, rx: 5 }),
    svg("circle", { cx: 15, r: 4.5 }),
    svg("text", { x: 28, y: 4.5 }, words(group)),
    svg("text", { x: 232, y: 4.5, class: "note" }, `${rate(perSecond)}/s`),
  );
}

function renderRow(agent, y, of) {
  const moving = of(agent.topic) > 0;
  return [
    arrow(`M776 113V${y - 12}Q776 ${y} 764 ${y}H740`, moving),
    arrow(`M644 ${y}H608`, moving),
    arrow(`M492 ${y}H326Q314 ${y} 314 ${y - 12}V111`, moving),
    arrow(`M550 ${y - 29}V142Q550 130 562 130H584Q596 130 596 118V111`, moving),
    svg("text", { x: 403, y: y - 7, class: "note aside" }, "scripts' requests"),
    box([690, y], TOPIC, "topic", agent.topic, `${rate(of(agent.topic))}/s`),
    agentBox(agent, [548, y]),
  ];
}

function documentsRow(agent, y, of) {
  const [updates, documents] = [of(agent.topic), of("documents")];
  return [
    arrow(`M796 113V${y - 27}`, updates > 0),
    arrow(`M718 ${y}H676`, updates > 0),
    arrow(`M560 ${y}H524`, documents > 0),
    box([796, y], { ...TOPIC, width: 156 }, "topic", agent.topic, `${rate(updates)}/s`),
    agentBox(agent, [616, y]),
    box([468, y], { ...TOPIC, width: 104 }, "topic", "documents", `${rate(documents)}/s`),
  ];
}

// Each is drawn only while its stage is in use.
const FEATURE_ROWS = { render: renderRow, documents: documentsRow };

const featuresOf = (agents) => Object.keys(FEATURE_ROWS).flatMap((stage) => agents.filter((a) => a.stage === stage));
const featureRow = (index) => FIRST_FEATURE_ROW + index * FEATURE_ROW_HEIGHT;

export const flowViewBox = (agents) => `0 0 1180 ${featureRow(featuresOf(agents).length) - 40}`;

// The same figures for a screen that is too narrow for the drawing.
export function agentList(agents, rates) {
  const item = (agent) =>
    row(
      agent.stage,
      [html("b", {}, agent.stage), html("span", { class: "quiet" }, ` ${agent.topic}, ${rate(rates[agent.topic])}/s`)],
      `${workersOf(agent)} · lag ${count(agent.lag)}`,
    );
  return list(agents.map(item));
}

export function flow(agents, rates) {
  const of = (topic) => rates[topic] ?? 0;
  const head = { viewBox: "0 0 8 8", refX: 5, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  const fan = (index) => `M876 ${ROW}C910 ${ROW} 896 ${groupRow(index)} ${GROUPS_LEFT - 4} ${groupRow(index)}`;
  return [
    ...["head", "moving-head"].map((id) => svg("marker", { id, ...head }, svg("path", { d: "M0 0L8 4L0 8Z" }))),
    ...ARROWS.map(([path, topic, joins]) => arrow(path, of(topic) > 0, joins)),
    ...GROUPS.map((group, index) => arrow(fan(index), of(topicOf(group)) > 0)),
    ...NOTES.map(([x, y, note]) => svg("text", { x, y, class: "note aside" }, note)),
    ...Object.entries(TOPICS).map(([topic, at]) => box(at, TOPIC, "topic", topic, `${rate(of(topic))}/s`)),
    ...agents.filter((agent) => agent.stage in AGENTS).map((agent) => agentBox(agent, AGENTS[agent.stage])),
    ...featuresOf(agents).flatMap((agent, index) => FEATURE_ROWS[agent.stage](agent, featureRow(index), of)),
    ...GROUPS.map((group, index) => groupBox(group, index, of(topicOf(group)))),
  ];
}

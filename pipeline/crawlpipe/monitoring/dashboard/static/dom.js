// Builds elements and formats numbers. A string only ever becomes a text node, so crawled text stays text.

export const GROUPS = [
  "successful",
  "disregard",
  "failure",
  "retry_immediately",
  "retry_after_prerequisite",
  "retry_later",
];

// Control characters and bidirectional overrides, which could make one URL look like another.
const CONTROLS = /[\u0000-\u001f\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

export const escapeControls = (text) =>
  String(text).replace(CONTROLS, (match) => `\\u${match.charCodeAt(0).toString(16).padStart(4, "0")}`);

function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, escapeControls(value));
  const present = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  element.append(...present.map((child) => (child instanceof Node ? child : escapeControls(child))));
  return element;
}

export const html = (tag, attributes, ...children) => populate(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  populate(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const rate = (number) => (number >= 100 || number === 0 ? count(Math.round(number)) : number.toFixed(1));
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const dateAndClock = (time) => new Date(time).toLocaleString("sv");
const isToday = (time) => new Date(time).toDateString() === new Date().toDateString();
export const moment = (time) => (isToday(time) ? clock(time) : dateAndClock(time));
export const seconds = (number) => `${Math.max(0.01, number).toFixed(number < 10 ? 2 : 0)} s`;
export const words = (name) => name.replaceAll("_", " ");

export function duration(seconds) {
  const [unit, length] = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${count(Math.max(1, Math.round(seconds / length)))} ${unit}`;
}

export function size(bytes) {
  const [unit, length] = [
    ["TB", 1e12],
    ["GB", 1e9],
    ["MB", 1e6],
  ].find(([, each]) => bytes >= each) ?? ["kB", 1e3];
  return `${(bytes / length).toFixed(1)} ${unit}`;
}

// Draws results a second over time, stacked by group.

import { GROUPS, clock, count, sum, svg } from "./dom.js";

const [LEFT, TOP, BOTTOM] = [38, 8, 148];
const MIN_SECONDS = 60;
const SMOOTHED_POINTS = 3; // Counts arrive with checkpoints, so single points are lumpy.
const GRID_LINES = 4;

function smoothed(points) {
  return points.map(([at], index) => {
    const near = points.slice(Math.max(0, index + 1 - SMOOTHED_POINTS), index + 1);
    return { at, rates: GROUPS.map((group) => sum(near.map(([, rates]) => rates[group] ?? 0)) / near.length) };
  });
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= least);
}

function layer(points, index, x, y) {
  const edge = (groups) => points.map(({ at, rates }) => `${x(at)},${y(sum(rates.slice(0, groups)))}`);
  const outline = [...edge(index + 1), ...edge(index).reverse()];
  return svg("polygon", { class: `layer ${GROUPS[index]}`, points: outline.join(" ") });
}

function gridLine(value, y, right) {
  return svg(
    "g",
    {},
    svg("line", { x1: LEFT, x2: right, y1: y, y2: y, class: "grid" }),
    svg("text", { x: LEFT - 7, y: y + 4, class: "note", "text-anchor": "end" }, count(value)),
  );
}

export function chart(timeline, right) {
  const points = smoothed(timeline);
  const end = points.at(-1)?.at ?? Date.now() / 1000;
  const start = Math.min(points[0]?.at ?? end, end - MIN_SECONDS);
  const step = roundStep(Math.max(1, ...points.map(({ rates }) => sum(rates))) / GRID_LINES);
  const x = (at) => (LEFT + ((at - start) / (end - start)) * (right - LEFT)).toFixed(1);
  const y = (value) => BOTTOM - (value / (step * GRID_LINES)) * (BOTTOM - TOP);
  const times = [
    [start, "start"],
    [(start + end) / 2, "middle"],
    [end, "end"],
  ];
  const time = ([at, anchor]) =>
    svg("text", { x: x(at), y: BOTTOM + 18, class: "note", "text-anchor": anchor }, clock(at * 1e3));
  return [
    ...Array.from({ length: GRID_LINES + 1 }, (_, index) => gridLine(index * step, y(index * step), right)),
    ...GROUPS.map((_, index) => layer(points, index, x, y)),
    ...times.map(time),
  ];
}

// Rules by support and confidence, coloured by lift. A mouse zooms by dragging; a finger only taps and scrolls.
"use strict";

const SCATTER_HEIGHT = 380; // pixels, like the next four
const MARGIN = { left: 62, right: 22, top: 10, bottom: 42 };
const DOT = 4; // a dot's radius. Rules that fall in one square of twice this size share a dot
const REACH = 24; // from the pointer to the dot that it picks
const TICKS_APART = 64;
const LOG_SCALE_FROM = 10; // the ratio of the greatest support to the least

// A scale from some shares to the pixels between `start` and `end`, with a little room at both ends.
function axis(values, start, end, mayBeLogarithmic) {
  const [least, most] = extent(values);
  const isLogarithmic = mayBeLogarithmic && most > LOG_SCALE_FROM * least;
  const [forth, back] = isLogarithmic ? [Math.log10, (power) => 10 ** power] : [Number, Number];
  const room = 0.05 * (forth(most) - forth(least) || most);
  const [low, high] = [forth(least) - room, forth(most) + room];
  const place = (value) => start + ((forth(value) - low) / (high - low)) * (end - start);
  const fit = Math.max(5, Math.abs(end - start) / TICKS_APART); // room for five always gives two or more
  const ticks = isLogarithmic ? logarithmicTicks(low, high, fit) : linearTicks(low, high, fit);
  return { place, ticks: ticks.filter((tick) => tick >= back(low) && tick <= Math.min(back(high), 1 + 1e-9)) };
}

function linearTicks(low, high, fit) {
  const least = (high - low) / fit;
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((size) => size >= least);
  return Array.from({ length: Math.ceil(fit) + 1 }, (_, at) => (Math.ceil(low / step) + at) * step);
}

// `low` and `high` are powers of ten.
function logarithmicTicks(low, high, fit) {
  const digits = [[1, 2, 5], [1, 3]].find((some) => some.length * (high - low) <= 1.5 * fit) ?? [1];
  const decades = Array.from({ length: Math.ceil(high - low) + 1 }, (_, at) => 10 ** (Math.floor(low) + at));
  return decades.flatMap((decade) => digits.map((digit) => digit * decade));
}

function gridOf(across, up, width) {
  const [right, bottom] = [width - MARGIN.right, SCATTER_HEIGHT - MARGIN.bottom];
  const percent = (share) => `${Number((100 * share).toPrecision(8))}%`;
  const text = (x, y, content, more) => shape("text", { x, y, "text-anchor": "middle", ...more }, content);
  return [
    ...across.ticks.flatMap((tick) => {
      const x = across.place(tick);
      const line = shape("line", { x1: x, x2: x, y1: MARGIN.top, y2: bottom });
      return [line, text(x, bottom + 16, percent(tick), { class: "across" })];
    }),
    ...up.ticks.flatMap((tick) => {
      const y = up.place(tick);
      const line = shape("line", { x1: MARGIN.left, x2: right, y1: y, y2: y });
      return [line, text(MARGIN.left - 6, y + 4, percent(tick), { "text-anchor": "end" })];
    }),
    text((MARGIN.left + right) / 2, SCATTER_HEIGHT - 4, "support: share of baskets with both sides"),
    text(-bottom / 2, 12, "confidence: share that have the offer too", { transform: "rotate(-90)" }),
  ];
}

// A dot for each square that holds rules. It lies where its best rule does, and has that rule's colour.
function dotsOf(rules, across, up, colour) {
  const dots = new Map();
  for (const rule of [...rules].sort(bestFirst)) {
    const [x, y] = [across.place(rule.support), up.place(rule.confidence)];
    const square = [x, y].map((pixels) => Math.round(pixels / (2 * DOT))).join();
    if (!dots.has(square)) {
      const node = shape("circle", { cx: x, cy: y, r: DOT, style: `fill: ${colour(rule.lift)}` });
      dots.set(square, { x, y, node, rules: [] });
    }
    dots.get(square).rules.push(rule);
  }
  return [...dots.values()].reverse(); // the best lie on top
}

// `rules` are the matches that the reader has zoomed in on.
function drawScatter(group, matched, scale, rules = matched) {
  const section = find("#scatter");
  const width = find(".plot", section).clientWidth;
  const across = axis(rules.map((rule) => rule.support), MARGIN.left, width - MARGIN.right, true);
  const up = axis(rules.map((rule) => rule.confidence), SCATTER_HEIGHT - MARGIN.bottom, MARGIN.top, false);
  const dots = dotsOf(rules, across, up, scale.colour);
  const part = rules === matched ? "The" : `${whole(rules.length)} of the`;
  const advice = "Close rules share a dot. With a mouse, drag to zoom.";
  const text = `${part} ${plural(matched.length, "rule")} of the table. ${advice}`;
  const size = { width, height: SCATTER_HEIGHT, role: "img", "aria-label": text };
  const svg = shape("svg", size, ...gridOf(across, up, width), ...dots.map((dot) => dot.node));
  draw(section, text, svg);
  find(".key", section).replaceChildren(...scale.key);
  showDetails(section, group, []);

  svg.onpointermove = svg.onclick = (event) => {
    const { x, y } = pointerIn(svg, event);
    const distance = (dot) => Math.hypot(dot.x - x, dot.y - y);
    const nearest = dots.reduce((best, dot) => (distance(dot) < distance(best) ? dot : best));
    if (distance(nearest) > REACH) return;
    point(section, nearest.node);
    showDetails(section, group, nearest.rules);
  };
  onDrag(svg, (holds) => {
    const inside = dots.filter(holds).flatMap((dot) => dot.rules);
    if (inside.length) drawScatter(group, matched, scale, inside);
  });
  find("#unzoom").setAttribute("aria-disabled", rules === matched);
  find("#unzoom").onclick = () => drawScatter(group, matched, scale);
}

function pointerIn(svg, event) {
  const { left, top } = svg.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

// Let a mouse drag out a box. `onDone` is called with a test of whether the box holds a point.
function onDrag(svg, onDone) {
  const outline = shape("rect");
  let start = null;
  const boxTo = (event) => {
    const end = pointerIn(svg, event);
    const [width, height] = [Math.abs(end.x - start.x), Math.abs(end.y - start.y)];
    return { x: Math.min(start.x, end.x), y: Math.min(start.y, end.y), width, height };
  };
  svg.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "mouse" || event.button) return;
    start = pointerIn(svg, event);
    svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => start && svg.append(filled(outline, boxTo(event), [])));
  svg.addEventListener("pointerup", (event) => {
    if (!start) return;
    const box = boxTo(event);
    start = null;
    outline.remove();
    if (Math.min(box.width, box.height) < 2 * DOT) return; // a click
    onDone(({ x, y }) => x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + box.height);
  });
}

// The bar charts and the graph, and what they share with the scatter. Each plot is drawn anew for the matching rules.
"use strict";

const ITEMS_SHOWN = 20;
const RULES_IN_GRAPH = 20;
const GRAPH_ROW = 22; // pixels
const RULES_DETAILED = 50;

function draw(section, captionText, ...children) {
  find("p", section).textContent = captionText;
  find(".plot", section).replaceChildren(...children);
}

// Name the rules behind a dot. They go below the plot, where no edge of the screen can cut them off.
function showDetails(section, group, rules) {
  const lines = rules.slice(0, RULES_DETAILED).map((rule) => {
    const [has, offer] = SIDES.map((side) => chips(group.names(rule[side])));
    const numbers = ["confidence", "lift"].map((name) => `${name} ${written(name, rule[name])}`).join(", ");
    return element("div", {}, ...has, "→ ", ...offer, `${plural(rule.count, "basket")}, ${numbers}`);
  });
  const cut = rules.length > RULES_DETAILED ? `, of which these are the best ${RULES_DETAILED}` : "";
  const heading = rules.length ? `${plural(rules.length, "rule")} here${cut}:` : "Point at a dot, or tap it.";
  find(".details", section).replaceChildren(element("small", {}, heading), ...lines);
}

function point(section, node) {
  find(".pointed", section)?.classList.remove("pointed");
  node.classList.add("pointed");
}

const extent = (values) => [Math.min, Math.max].map((keep) => values.reduce((kept, value) => keep(kept, value)));

// The colour of each lift, spread over those of these rules.
function liftScale(rules, colours) {
  const [low, high] = extent(rules.map((rule) => rule.lift));
  const colour = (lift) => {
    const place = ((lift - low) / (high - low || 1)) * (colours.length - 1);
    const below = Math.min(Math.floor(place), colours.length - 2);
    return `color-mix(in srgb, ${colours[below]}, ${colours[below + 1]} ${Math.round(100 * (place - below))}%)`;
  };
  const ramp = element("span", { class: "ramp", style: `background: linear-gradient(to right, ${colours})` });
  return { colour, key: [`lift ${written("lift", low)} `, ramp, ` ${written("lift", high)}`] };
}

// Each row is a name, a size and the text beside its bar.
function bars(rows) {
  const longest = Math.max(...rows.map(([, size]) => size));
  return rows.flatMap(([name, size, text]) => [
    element("span", { class: "name", title: name }, name),
    element("span", { class: "bar" }, element("span", { style: `width: ${(100 * size) / longest}%` })),
    element("span", { class: "number" }, text),
  ]);
}

// `rules` are those that match, or null if nothing is asked.
function drawItems(group, rules) {
  const held = new Set(rules?.flatMap((rule) => [...rule.left, ...rule.right]));
  const items = rules ? group.commonest.filter((item) => held.has(item)) : group.commonest;
  const rows = items.slice(0, ITEMS_SHOWN).map((item) => {
    const count = group.counts[item];
    return [group.labels[item], count, written("support", count / group.transactions)];
  });
  const which = items.length > ITEMS_SHOWN ? `the ${ITEMS_SHOWN} commonest of ` : "";
  const all = rules ? `${plural(items.length, "item")} in the matching rules` : plural(items.length, "frequent item");
  draw(find("#items"), `The share of baskets that hold an item, for ${which}the ${all}.`, ...bars(rows));
}

function drawLengths(group, rules) {
  const numbers = rules ? {} : group.lengths;
  for (const rule of firstDistinct(rules ?? [], itemsetOf, Infinity)) {
    const length = rule.left.length + rule.right.length;
    numbers[length] = (numbers[length] ?? 0) + 1;
  }
  const rows = Object.entries(numbers).map(([length, number]) => [plural(+length, "item"), number, whole(number)]);
  const which = rules ? "the matching rules' itemsets" : "all that were mined";
  draw(find("#lengths"), `An itemset is a set of items that are often together. These are ${which}.`, ...bars(rows));
}

// Three columns: the items on the left, a dot for each rule, and the items on the right.
function drawGraph(group, matched, by, colour) {
  const section = find("#graph");
  const best = firstDistinct([...matched].sort(bestFirst), itemsetOf, RULES_IN_GRAPH);
  // Lines cross less if the rules with one offer are neighbours, and each item lies near its rules.
  const offers = best.map((rule) => rule.right[0]);
  const rules = best.sort((a, b) => offers.indexOf(a.right[0]) - offers.indexOf(b.right[0]));
  const [left, right] = SIDES.map((side) => itemsNear(rules, side));

  const width = find(".plot", section).clientWidth / 3;
  const height = GRAPH_ROW * Math.max(rules.length, left.length, right.length);
  const level = (column, member) => ((column.indexOf(member) + 0.5) * height) / column.length;
  const curve = (x, from, to) =>
    shape("path", { d: `M${x},${from} C${x + width / 4},${from} ${x + width / 4},${to} ${x + width / 2},${to}` });
  const mostBaskets = Math.max(...rules.map((rule) => rule.count));
  const nodes = rules.map((rule) => {
    const y = level(rules, rule);
    const radius = 4 + 6 * Math.sqrt(rule.count / mostBaskets);
    const node = shape(
      "g",
      {},
      ...rule.left.map((item) => curve(0, level(left, item), y)),
      ...rule.right.map((item) => curve(width / 2, y, level(right, item))),
      shape("circle", { cx: width / 2, cy: y, r: radius, style: `fill: ${colour(rule.lift)}` }),
    );
    node.onpointerenter = node.onclick = () => {
      point(section, node);
      showDetails(section, group, [rule]);
    };
    return node;
  });

  const names = (items) =>
    element("div", {}, ...group.names(items).map((label) => element("span", { class: "name", title: label }, label)));
  const text =
    `The best ${plural(rules.length, "rule")} by ${spoken(by)}, one for each set of items. Lines lead from what a ` +
    "basket has, through a rule's dot, to the offer. A larger dot has more baskets.";
  const svg = shape("svg", { width, height, role: "img", "aria-label": text }, ...nodes);
  draw(section, text, names(left), svg, names(right));
  showDetails(section, group, []);
}

// The items on one side of the rules, in the order of the mean place of their rules.
function itemsNear(rules, side) {
  const places = new Map(rules.flatMap((rule) => rule[side]).map((item) => [item, []]));
  rules.forEach((rule, place) => rule[side].forEach((item) => places.get(item).push(place)));
  const mean = (item) => places.get(item).reduce((sum, place) => sum + place) / places.get(item).length;
  return [...places.keys()].sort((a, b) => mean(a) - mean(b));
}

// The rules of one group, and which of them answer a question. Nothing here touches the page.
//
// A question is { left, right, limits, order, descending }: the items picked for each side, the least value of some
// measures as the reader typed it, and the column to sort by, or null for the simplest rules first.
"use strict";

// A group as page.py sends it, with an object for each rule. A rule's rank is its place by the report's measure.
function unpacked(group) {
  const { left, right, count, leftCount, rightCount, ...others } = group.rules;
  const rules = count.map((both, rank) => {
    const rule = { rank, left: left[rank], right: right[rank], count: both };
    rule.leftCount = leftCount[rank];
    rule.rightCount = rightCount[rank];
    rule.support = both / group.transactions;
    rule.confidence = both / rule.leftCount;
    rule.lift = (both * group.transactions) / (rule.leftCount * rule.rightCount);
    for (const name in others) rule[name] = others[name][rank] ?? Infinity;
    return rule;
  });
  const commonest = [...group.labels.keys()].sort((a, b) => group.counts[b] - group.counts[a]);
  return { ...group, rules, commonest, names: (items) => items.map((item) => group.labels[item]) };
}

const holdsAll = (items, wanted) => wanted.every((item) => items.includes(item));
const itemsetOf = (rule) => [...rule.left, ...rule.right].sort().join();
const isAsked = (question) => question.left.length + question.right.length + Object.keys(question.limits).length > 0;
const bestFirst = (a, b) => a.rank - b.rank;
const simplestFirst = (a, b) => a.left.length + a.right.length - b.left.length - b.right.length || bestFirst(a, b);

// A row that shows 22.0 meets a limit of 22, though its value may be 21.97.
function meets(rule, limits) {
  const valueOrShown = (name) => Math.max(scaled(name, rule[name]), rounded(name, rule[name]));
  return Object.entries(limits).every(([name, least]) => valueOrShown(name) >= least);
}

const withItems = (group, question) =>
  group.rules.filter((rule) => SIDES.every((side) => holdsAll(rule[side], question[side])));

// The rules that hold all the picked items and meet the limits, in the order asked for.
function matches(group, question) {
  const rules = withItems(group, question).filter((rule) => meets(rule, question.limits));
  const { order, descending } = question;
  if (!order) return rules.sort(simplestFirst);
  const isSide = SIDES.includes(order);
  const keys = new Map(rules.map((rule) => [rule, isSide ? group.names(rule[order]).join(" ") : rule[order]]));
  const compare = isSide ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => (a > b) - (a < b);
  return rules.sort((a, b) => (descending ? -1 : 1) * compare(keys.get(a), keys.get(b)));
}

// The first rules that differ in a key.
function firstDistinct(rules, keyOf, most) {
  const firsts = new Map();
  for (const rule of rules) {
    if (firsts.size === most) break;
    if (!firsts.has(keyOf(rule))) firsts.set(keyOf(rule), rule);
  }
  return [...firsts.values()];
}

// The best offers for the picked basket. A rule applies if the basket holds its left, and nothing of its right.
// Where none applies, or no basket is picked, they are the simplest of the matches.
function bestAnswers(group, question, matched, most) {
  const basket = question.left;
  const applies = (rule) => holdsAll(basket, rule.left) && !rule.right.some((item) => basket.includes(item));
  const offers = group.rules
    .filter((rule) => applies(rule) && holdsAll(rule.right, question.right) && meets(rule, question.limits))
    .sort((a, b) => a.right.length - b.right.length || bestFirst(a, b));
  if (offers.length) return firstDistinct(offers, (rule) => rule.right.join(), most);
  return firstDistinct([...matched].sort(simplestFirst), itemsetOf, most);
}

// Null if the page holds every rule that could match. Otherwise, how many rules the page holds and how many there are,
// for the picked item that lacks the fewest, or for the whole group if none is picked.
function shortfall(group, question) {
  const picked = SIDES.flatMap((side) =>
    question[side].map((item) => {
      const held = group.rules.filter((rule) => rule[side].includes(item)).length;
      return { side, item, held, total: group.totals[side][item] };
    }),
  );
  const lacking = ({ held, total }) => total - held;
  const [least] = [...picked, { held: group.rules.length, total: group.total }].sort((a, b) => lacking(a) - lacking(b));
  return lacking(least) ? least : null;
}

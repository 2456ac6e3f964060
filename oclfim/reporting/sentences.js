// What the page says of a rule, of the rules that match a question, and of why there are none.
"use strict";

const onSide = (group, side, items) => `${listed(group.names(items))} on the ${side}`;
const pickedItems = (group, question) =>
  SIDES.filter((side) => question[side].length).map((side) => onSide(group, side, question[side]));

// A rule's numbers, in a sentence that explains them.
function evidence(group, rule) {
  const [has, offer] = SIDES.map((side) => listed(group.names(rule[side])));
  const usual = written("support", rule.rightCount / group.transactions);
  return (
    `${whole(rule.count)} of the ${plural(rule.leftCount, "basket")} with ${has} had ${offer} too: ` +
    `${written("confidence", rule.confidence)} (confidence). Of all baskets ${usual} did, so that is ` +
    `${written("lift", rule.lift)} times as often (lift)${rounded("lift", rule.lift) > 1 ? "" : ", which is no gain"}.`
  );
}

function caption(group, question, matched, by) {
  if (!matched.length) return whyNone(group, question);
  const unit = (name) => (SHARES.includes(name) ? "%" : "");
  const limits = Object.entries(question.limits).map(([name, least]) =>
    name === "count" ? `at least ${plural(least, "basket")}` : `${name} at least ${least}${unit(name)}`,
  );
  const conditions = isAsked(question) ? ` with ${listed([...pickedItems(group, question), ...limits])}` : "";
  return `${plural(matched.length, "rule")}${conditions}. ${orderText(question, by)}.`;
}

function orderText({ order, descending }, by) {
  if (!order) return `Simplest first, then best by ${spoken(by)}`;
  if (SIDES.includes(order)) return `Sorted by the ${order}, ${descending ? "Z to A" : "A to Z"}`;
  return `Sorted by ${spoken(order)}, ${descending ? "highest" : "lowest"} first`;
}

// It says that no rule exists only where that is known. Otherwise it speaks of the page alone.
function whyNone(group, question) {
  for (const side of SIDES) {
    const item = question[side].find((picked) => !group.totals[side][picked]);
    if (item === undefined) continue;
    return (
      `${group.labels[item]} is in ${plural(group.counts[item], "basket")}, but no rule that meets this report's ` +
      `conditions has it on the ${side}. They are: ${group.conditions}.`
    );
  }
  const none = shortfall(group, question) ? "No rule in this page" : "No rule of this report";
  const items = listed(pickedItems(group, question));
  const unlimited = withItems(group, question);
  if (!unlimited.length) return `${none} has ${items}. Remove an item.`;
  const highest = Object.keys(question.limits).map((name) => {
    const value = unlimited.reduce((most, rule) => Math.max(most, rule[name]), 0);
    return `the highest ${name} is ${written(name, value)}`;
  });
  const among = `Of ${plural(unlimited.length, "rule")}${items && ` with ${items}`}`;
  return `${none} meets your limits. ${among}, ${listed(highest)}.`;
}

// What the page lacks for this question, or "" if nothing.
function shortfallText(group, question, by) {
  const lack = shortfall(group, question);
  if (!lack) return "";
  const held = `This page holds ${whole(lack.held)} of the ${plural(lack.total, "rule")}`;
  const remedy = "Raise --rows for more, or list them all with oclfim rules";
  if (!lack.side) return `${held}: the best by ${spoken(by)}, and each item's best. Others may match too. ${remedy}.`;
  const option = lack.side === "left" ? "--antecedent-has" : "--consequent-has";
  return (
    `${held} with ${onSide(group, lack.side, [lack.item])}, the simplest and the best among them. ` +
    `Others may match too. ${remedy} ${option}.`
  );
}

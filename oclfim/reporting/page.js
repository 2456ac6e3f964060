// Runs the page. It holds the reader's question, shows everything anew when that changes, and keeps it in the
// address, so that Back, a reload and a copied link all bring it back.
"use strict";

const ANSWERS_SHOWN = 3;
const LIMITS = ["count", "confidence", "lift"];

const { groups, measures, by, liftColours } = JSON.parse(find("#data").textContent);
const columns = [...SIDES, "count", ...measures];
let group, question, matched;

const pickers = {
  left: new Picker("left", "pick one item or more", (left) => ask({ left })),
  right: new Picker("right", "anything", (right) => ask({ right })),
};
const table = new Table(columns, (order) =>
  ask({ order, descending: order === question.order ? !question.descending : !SIDES.includes(order) }),
);

function ask(change) {
  question = { ...question, ...change };
  show();
  history.replaceState(null, "", `${location.href.split("#")[0]}#${asAddress()}`);
}

function asAddress() {
  return new URLSearchParams([
    ...(group.name === null ? [] : [["group", group.name]]),
    ...SIDES.flatMap((side) => group.names(question[side]).map((label) => [side, label])),
    ...Object.entries(question.limits),
    ...(question.order ? [[question.descending ? "descending" : "ascending", question.order]] : []),
  ]);
}

// Take the group and the question from the fields of an address.
function restore(fields) {
  const place = Math.max(0, groups.findIndex(({ name }) => name === fields.get("group")));
  group = unpacked(groups[place]);
  find("#group").selectedIndex = place;
  for (const name of LIMITS) find(`#${name}`).value = fields.get(name) ?? "";
  const order = fields.get("descending") ?? fields.get("ascending");
  const descending = fields.has("descending");
  question = { limits: typedLimits(), order: columns.includes(order) ? order : null, descending };
  const unknown = [];
  for (const side of SIDES) {
    const labels = [...new Set(fields.getAll(side))];
    question[side] = labels.map((label) => group.labels.indexOf(label)).filter((item) => item >= 0);
    unknown.push(...labels.filter((label) => !group.labels.includes(label)));
  }
  showGroup(unknown.map((label) => `${label} is not among the frequent items here, so it is no longer picked.`));
  show();
}

function typedLimits() {
  const typed = LIMITS.map((name) => [name, find(`#${name}`).valueAsNumber]);
  return Object.fromEntries(typed.filter(([, least]) => !Number.isNaN(least)));
}

function showGroup(remarks) {
  const { transactions, labels, itemsets, total, reading, conditions } = group;
  const totals = { baskets: transactions, "frequent items": labels.length, itemsets, rules: total };
  const figure = ([name, number]) => element("div", {}, element("b", {}, whole(number)), ` ${name}`);
  find("#totals").replaceChildren(...Object.entries(totals).map(figure));
  find("#notes").replaceChildren(...[...group.notes, ...remarks].map((note) => element("p", { class: "note" }, note)));
  find("#question").hidden = find("#rules").hidden = !total;
  find("#conditions").textContent = `Read as ${reading}; a basket is a transaction. Mined with ${conditions}.`;
}

function show() {
  matched = matches(group, question);
  for (const side of SIDES) pickers[side].show(group, question[side]);
  find("#answers").replaceChildren(...bestAnswers(group, question, matched, ANSWERS_SHOWN).map(answer));
  find("#caption").textContent = group.total ? caption(group, question, matched, by) : "";
  say(find("#partial"), shortfallText(group, question, by));
  find("#listing").hidden = !matched.length;
  table.show(group, matched, question);
  find("#simplest").setAttribute("aria-disabled", !question.order);
  const fits = matched.length < SHEET_ROWS;
  find("#download").disabled = !fits;
  find("#download").textContent = fits ? `Download ${plural(matched.length, "rule")} (.xlsx)` : "Too many to download";
  showPlots();
}

function answer(rule) {
  const [has, offer] = SIDES.map((side) => chips(group.names(rule[side])));
  const advice = element("div", {}, "With ", ...has, element("b", {}, "offer ", ...offer));
  return element("li", {}, advice, element("p", { class: "muted" }, evidence(group, rule)));
}

function showPlots() {
  const asked = isAsked(question) ? matched : null;
  find("#scatter").hidden = find("#graph").hidden = !matched.length;
  find("#items").hidden = find("#lengths").hidden = !(asked ?? group.labels).length;
  drawItems(group, asked);
  drawLengths(group, asked);
  if (!matched.length) return;
  const scale = liftScale(matched, liftColours);
  drawScatter(group, matched, scale);
  drawGraph(group, matched, by, scale.colour);
}

function download() {
  const address = URL.createObjectURL(workbook(group, matched, columns));
  element("a", { href: address, download: "rules.xlsx" }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000); // by when the browser has taken it
}

find("#groups").hidden = groups[0].name === null;
for (const { name, total } of groups) {
  find("#group").append(element("option", {}, `${name || "(blank)"} (${plural(total, "rule")})`));
}
find("#group").onchange = ({ target }) => {
  const fields = asAddress();
  fields.set("group", groups[target.selectedIndex].name);
  restore(fields);
  ask({});
};
find("#limits").oninput = () => ask({ limits: typedLimits() });
find("#simplest").onclick = () => ask({ order: null });
find("#download").onclick = download;

let drawnWidth = innerWidth; // a phone's height changes as it scrolls
onresize = () => {
  if (innerWidth !== drawnWidth) showPlots();
  drawnWidth = innerWidth;
};
onhashchange = () => restore(new URLSearchParams(location.hash.slice(1)));
onhashchange();

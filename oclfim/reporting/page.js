// Draws the plots, and runs the table. Labels reach the table only as text nodes.
"use strict";

const PAGE = 25; // rows
const SIDES = ["antecedent", "consequent"];
const SHARES = ["support", "confidence"];
const { plots, columns } = JSON.parse(document.getElementById("data").textContent);
const names = Object.keys(columns);
const find = (selector) => document.querySelector(selector);
const view = { rows: [], first: 0, column: null, descending: false };

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function cell(name, value) {
  if (SIDES.includes(name)) return element("td", ...value.map((label) => element("span", label)));
  if (value === null) return element("td", "∞");
  if (name === "count") return element("td", value.toLocaleString("en"));
  const number = SHARES.includes(name) ? 100 * value : value;
  const text = Math.abs(number) >= 1000 ? number.toFixed(0) : number.toPrecision(3);
  return element("td", SHARES.includes(name) ? `${text}%` : text);
}

// A test of a row's number, for one filled field of the form.
function filter({ name, value }) {
  const column = columns[name];
  if (SIDES.includes(name)) {
    const wanted = value.trim().toLowerCase();
    return (row) => column[row].some((label) => label.toLowerCase().includes(wanted));
  }
  const least = Number(value) / (SHARES.includes(name) ? 100 : 1);
  return (row) => column[row] >= least * (1 - 1e-12); // the division above may round up
}

function select() {
  const tests = [...find("#filters").elements].filter((field) => field.value !== "").map(filter);
  view.rows = [...columns.count.keys()].filter((row) => tests.every((test) => test(row)));
  if (view.column) {
    const isSide = SIDES.includes(view.column);
    const keys = columns[view.column].map((value) => (isSide ? value.join(" ") : (value ?? Number.MAX_VALUE)));
    const compare = isSide ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    view.rows.sort((a, b) => (view.descending ? -1 : 1) * compare(keys[a], keys[b]));
  }
  show(0);
}

function show(first) {
  view.first = first;
  const rows = view.rows.slice(first, first + PAGE);
  const line = (row) => element("tr", ...names.map((name) => cell(name, columns[name][row])));
  find("tbody").replaceChildren(...rows.map(line));
  const [from, to, all] = [first + 1, first + rows.length, view.rows.length].map((n) => n.toLocaleString("en"));
  find("#shown").textContent = rows.length ? `${from} to ${to} of ${all}` : "No rule matches";
  find("#previous").disabled = first === 0;
  find("#next").disabled = first + PAGE >= view.rows.length;
}

function heading(name) {
  const made = element("th", element("button", name.replaceAll("_", " ")));
  made.onclick = () => {
    view.descending = view.column === name ? !view.descending : !SIDES.includes(name);
    view.column = name;
    find("th[aria-sort]")?.removeAttribute("aria-sort");
    made.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
    select();
  };
  return made;
}

find("thead tr").append(...names.map(heading));
find("#filters").oninput = select;
find("#previous").onclick = () => show(view.first - PAGE);
find("#next").onclick = () => show(view.first + PAGE);
select();

const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };
for (const [id, { data, layout }] of Object.entries(plots)) {
  find(`#${id}`).style.height = `${layout.height}px`;
  Plotly.newPlot(id, data, layout, config);
}

// The table of rules, a page at a time.
"use strict";

const ROWS_SHOWN = matchMedia("(max-width: 700px)").matches ? 10 : 25; // on a phone, each is a card

class Table {
  // `onSort` is called with the name of the column whose heading was pressed.
  constructor(columns, onSort) {
    this.columns = columns;
    this.headings = columns.map((name) => {
      const [heading, meaning] = WORDS[name];
      const button = element("button", {}, heading);
      button.onclick = () => onSort(name);
      return element("th", { class: Table.kind(name), scope: "col" }, button, element("small", {}, meaning));
    });
    find("thead tr").append(...this.headings);
    find("#previous").onclick = () => this.turnTo(this.first - ROWS_SHOWN);
    find("#next").onclick = () => this.turnTo(this.first + ROWS_SHOWN);
  }

  static kind(column) {
    return SIDES.includes(column) ? "side" : "number";
  }

  show(group, rules, { order, descending }) {
    Object.assign(this, { group, rules });
    this.headings.forEach((heading, at) => {
      if (this.columns[at] === order) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      else heading.removeAttribute("aria-sort");
    });
    find("tbody").replaceChildren();
    this.turnTo(0);
  }

  turnTo(first) {
    if (first < 0 || first >= this.rules.length) return;
    this.first = first;
    const rules = this.rules.slice(first, first + ROWS_SHOWN);
    const row = (rule) => element("tr", {}, ...this.columns.map((name) => this.cell(rule, name)));
    find("tbody").replaceChildren(...rules.map(row));
    find("#shown").textContent = `${whole(first + 1)} to ${whole(first + rules.length)} of ${whole(this.rules.length)}`;
    // A button that was really disabled would lose the keyboard's focus.
    find("#previous").setAttribute("aria-disabled", first === 0);
    find("#next").setAttribute("aria-disabled", first + ROWS_SHOWN >= this.rules.length);
  }

  cell(rule, name) {
    const content = SIDES.includes(name) ? chips(this.group.names(rule[name])) : [written(name, rule[name])];
    return element("td", { class: Table.kind(name), "data-name": WORDS[name][0] }, ...content);
  }
}

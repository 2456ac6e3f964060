// A box in which whole items are picked from a list. Typing narrows the list, and never filters rules by itself.
"use strict";

const OPTIONS_LISTED = 100;

class Picker {
  // `onChange` is called with the picked items.
  constructor(side, placeholder, onChange) {
    Object.assign(this, { side, onChange, options: [], active: -1 });
    this.input = element("input", {
      id: `${side}-input`,
      role: "combobox",
      placeholder,
      autocomplete: "off",
      autocapitalize: "off",
      "aria-autocomplete": "list",
      "aria-controls": `${side}-list`,
    });
    this.list = element("ul", { id: `${side}-list`, role: "listbox", tabindex: -1, "aria-label": "Items" });
    this.chips = element("div");
    find(`#${side}`).append(this.input, this.list, this.chips);
    this.input.oninput = this.input.onclick = () => this.open();
    this.input.onkeydown = (event) => this.press(event);
    this.input.onblur = () => this.leave();
    this.list.onmousedown = (event) => event.preventDefault(); // or the box would lose the focus before the click
    this.close();
  }

  show(group, picked) {
    Object.assign(this, { group, picked });
    const buttons = picked.map((item) => {
      const label = group.labels[item];
      const button = element("button", { class: "item", "aria-label": `Remove ${label}` }, label);
      button.onclick = () => {
        this.input.focus();
        this.onChange(picked.filter((other) => other !== item));
      };
      return button;
    });
    this.chips.replaceChildren(...buttons);
  }

  // The items whose labels hold the typed text: the very label, then those that start with it, and then the rest.
  candidates() {
    const folded = (text) => text.normalize().toLowerCase();
    const typed = this.input.value.trim();
    const wanted = folded(typed);
    const closeness = [[], [], [], []];
    for (const item of this.group.commonest) {
      const label = this.group.labels[item];
      const own = folded(label);
      if (!own.includes(wanted)) continue;
      closeness[label === typed ? 0 : own === wanted ? 1 : own.startsWith(wanted) ? 2 : 3].push(item);
    }
    return closeness.flat();
  }

  open() {
    const found = this.candidates();
    this.options = found.slice(0, OPTIONS_LISTED);
    const rows = this.options.map((item, at) => {
      const { labels, counts, totals } = this.group;
      const about = `${plural(counts[item], "basket")}, ${plural(totals[this.side][item], "rule")}`;
      const parts = [element("span", {}, labels[item]), element("small", {}, about)];
      const row = element("li", { id: `${this.side}-option-${at}`, role: "option" }, ...parts);
      row.onclick = () => this.pick(item);
      return row;
    });
    const remark = (text) => rows.push(element("li", { class: "muted", role: "status" }, text));
    if (found.length > OPTIONS_LISTED) remark(`Type to find the other ${whole(found.length - OPTIONS_LISTED)}.`);
    if (!found.length) {
      remark(`No such item was mined. It may be in fewer than ${plural(this.group.minCount, "basket")}, or excluded.`);
    }
    this.list.replaceChildren(...rows);
    this.setOpen(true);
    this.activate(this.input.value.trim() && found.length ? 0 : -1);
  }

  close() {
    this.setOpen(false);
    this.activate(-1);
  }

  setOpen(isOpen) {
    this.list.hidden = !isOpen;
    this.input.setAttribute("aria-expanded", isOpen);
  }

  activate(at) {
    this.active = at;
    find("[aria-selected]", this.list)?.removeAttribute("aria-selected");
    const row = this.list.children[at];
    row?.setAttribute("aria-selected", true);
    row?.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", row?.id ?? "");
  }

  pick(item) {
    this.input.value = "";
    this.close();
    if (!this.picked.includes(item)) this.onChange([...this.picked, item]);
  }

  press(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (this.list.hidden) this.open();
      this.activate(Math.min(Math.max(this.active + step, 0), this.options.length - 1));
    } else if (event.key === "Enter" && this.active >= 0) {
      this.pick(this.options[this.active]);
    } else if (event.key === "Escape") {
      this.input.value = "";
      this.close();
    } else if (event.key === "Backspace" && !event.repeat && !this.input.value) {
      this.onChange(this.picked.slice(0, -1));
    }
  }

  // Text that stayed in the box would look like a filter. A whole label is picked, and anything else is cleared.
  leave() {
    const typed = this.input.value.trim().toLowerCase();
    const item = this.options[this.active];
    if (typed && this.group.labels[item]?.toLowerCase() === typed) this.pick(item);
    this.input.value = "";
    this.close();
  }
}

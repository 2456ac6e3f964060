// Making elements. Text reaches the page only through these, as text nodes and attributes, and never as markup.
"use strict";

const find = (selector, within = document) => within.querySelector(selector);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const chips = (labels) => labels.flatMap((label) => [element("span", { class: "item" }, label), " "]);

// Show a text, or hide its element if there is none.
function say(node, text) {
  node.textContent = text;
  node.hidden = !text;
}

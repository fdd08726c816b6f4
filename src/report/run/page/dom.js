"use strict";
// Strings become text nodes and attribute values. Nothing is ever parsed as HTML.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

const el = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const fill = (id, ...children) => byId(id).replaceChildren(...present(children));
const badge = (tone, text = tone) => el("span", { class: `badge ${tone}` }, text);
const note = (...text) => el("p", { class: "note" }, text);
const code = (text) => el("code", {}, text);
const command = (text) => el("code", { class: "command" }, text);
const link = (text, click) => el("button", { class: "link", type: "button", click }, text);

function table(headers, rows) {
  const row = (tag, cells) => el("tr", {}, cells.map((cell, index) => el(tag, { "data-label": headers[index] }, cell)));
  const body = el("tbody", {}, rows.map((cells) => row("td", cells)));
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, row("th", headers)), body));
}

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const moment = (time) => el("time", { datetime: time }, time.slice(0, 19).replace("T", " "));

function span(milliseconds) {
  const units = [["d", 86400e3], ["h", 3600e3], ["min", 60e3]];
  const [unit, size] = units.find(([, size]) => milliseconds >= 2 * size) ?? ["s", 1e3];
  return `${Number((milliseconds / size).toFixed(1))} ${unit}`;
}

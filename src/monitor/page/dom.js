// Builds the page from nodes. Strings only ever become text, so no name or error can be markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function patch(shown, wanted) {
  const fresh = [...wanted.childNodes];
  while (shown.childNodes.length > fresh.length) shown.lastChild.remove();
  fresh.forEach((node, index) => {
    const old = shown.childNodes[index];
    if (!old) return shown.append(node);
    if (old.isEqualNode(node)) return;
    if (old.nodeName !== node.nodeName || !node.attributes) return old.replaceWith(node);
    for (const name of old.getAttributeNames()) {
      if (!node.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    patch(old, node);
  });
}

// Changes only what differs, so that a refresh keeps the focus, a selection and the scroll position.
export const show = (id, ...children) =>
  patch(document.getElementById(id), html("div", {}, children));

// A column is [title, cell of a row, class].
export const table = (columns, rows, attributesOf = () => ({})) =>
  html("table", {},
    html("thead", {}, html("tr", {},
      columns.map(([title, , kind]) => html("th", { class: kind, scope: "col" }, title)))),
    html("tbody", {}, rows.map((row) => html("tr", attributesOf(row),
      columns.map(([, cell, kind]) => html("td", { class: kind }, cell(row)))))));

const TONES = {
  good: ["running", "idle"],
  done: ["finished", "completed", "unchanged"],
  warn: ["retrying", "no output", "holds it back", "skewed"],
  bad: ["failed"],
};

export const toneOf = (state) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(state.toLowerCase())) ?? "plain";

export const badge = (state) => html("span", { class: `badge ${toneOf(state)}` }, state.toLowerCase());

export const errorNotice = (title, message, tone = "bad") =>
  html("div", { class: `notice ${tone}` }, html("strong", {}, title), html("pre", {}, message));

export const queryLink = (id) => `#query=${encodeURIComponent(id)}`;

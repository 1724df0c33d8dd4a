// Text from a model only ever reaches the page through textContent or an attribute.
function element(tag, className = "", text = "") {
  const node = document.createElement(tag);
  node.className = className;
  node.textContent = text;
  return node;
}

// Spaces, tabs and newlines stay in the text, so that they can be selected; the style sheet draws them.
function withVisibleWhitespace(parent, text) {
  const names = { " ": "si-space", "\t": "si-tab", "\n": "si-newline" };
  for (const part of text.split(/([ \t\n])/)) {
    if (part) parent.append(Object.hasOwn(names, part) ? element("i", names[part], part) : part);
  }
  return parent;
}

// The selected step, shared by the ribbon, the chart and the scores without a trip to the server.
const selection = (window.stopInspectorSelection ??= { step: 0, stamp: null, listeners: new Map() });

function select(step) {
  selection.step = step;
  for (const listener of selection.listeners.values()) listener(step);
}

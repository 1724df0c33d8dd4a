// Draws the part of Plotly's format that our lines, bands and horizontal bars use, as plain SVG.
const DASHES = { dash: "6 4", dot: "2 3", dashdot: "6 3 2 3", longdash: "10 4" };

function svgNode(parent, tag, attributes, text = "") {
  const node = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// Labels arrive escaped for Plotly, which reads them as HTML.
function unescaped(label) {
  const characters = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#36;": "$", "&#37;": "%" };
  return label.replace(/&(lt|gt|amp|#36|#37);/g, (entity) => characters[entity]);
}

const strokeOf = (line) => ({ stroke: line.color, "stroke-width": line.width ?? 2, "stroke-dasharray": DASHES[line.dash], fill: "none" });
const tickLabel = (axis, value) => (axis.tickformat ? `${Math.round(value * 100)}%` : value.toLocaleString("en"));
const writeLabel = (svg, x, y, text, anchor, more = {}) =>
  svgNode(svg, "text", { x, y, fill: "currentColor", "text-anchor": anchor, "dominant-baseline": "middle", ...more }, text);

function scaleOf(axis, start, end) {
  const [from, to] = axis.range;
  return (value) => start + (((axis.type === "log" ? Math.log10(value) : value) - from) / (to - from)) * (end - start);
}

function ticksOf(axis) {
  if (axis.tickvals) return axis.tickvals;
  const [low, high] = [Math.min(...axis.range), Math.max(...axis.range)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const round = [1, 2, 5, 10].map((n) => n * power).find((n) => (high - low) / n <= 7);
  const stride = axis.dtick ?? (axis.tickformat ? round : Math.max(1, round));
  const ticks = [];
  for (let n = Math.ceil(low / stride) + 0; n * stride <= high + 1e-9; n++) ticks.push(n * stride);
  return axis.type === "log" ? ticks.map((exponent) => 10 ** exponent) : ticks;
}

function drawYAxis(svg, axis, box) {
  const [lower, upper] = (axis.domain ?? [0, 1]).map(box.paperY);
  const y = scaleOf(axis, lower, upper);
  ticksOf(axis).forEach((tick, index) => {
    if (axis.ticktext) return writeLabel(svg, box.left - 6, y(tick), unescaped(axis.ticktext[index]), "end");
    svgNode(svg, "path", { d: `M${box.left} ${y(tick)}H${box.right}`, stroke: "rgb(128 128 128 / 0.2)" });
    writeLabel(svg, box.left - 6, y(tick), tickLabel(axis, tick), "end");
  });
  if (axis.title) writeLabel(svg, 0, 0, axis.title.text, "middle", { transform: `translate(9 ${(lower + upper) / 2}) rotate(-90)` });
  return y;
}

// Returns the line's corners, which the next line may fill down to.
function drawLine(svg, series, x, y, previous) {
  const points = series.y.map((value, index) => (value === null ? null : [x(series.x?.[index] ?? index), y(value)]));
  const isStepped = series.line?.shape === "hv";
  const corners = points.flatMap((point, n) => (isStepped && point && points[n - 1] ? [[point[0], points[n - 1][1]], point] : [point]));
  if (series.fill) svgNode(svg, "polygon", { points: [...corners, ...previous.toReversed()].join(" "), fill: series.fillcolor });
  if (series.mode.includes("lines")) {
    const d = corners.map((point, n) => (point ? `${corners[n - 1] ? "L" : "M"}${point}` : "")).join("");
    svgNode(svg, "path", { d, ...strokeOf(series.line) });
  }
  if (!series.mode.includes("markers")) return corners;
  const { symbol = "", size, color = series.line.color } = series.marker;
  const paint = symbol.endsWith("open") ? { fill: "none", stroke: color, "stroke-width": 1.5 } : { fill: color };
  points.forEach((point, index) => {
    if (!point) return;
    const mark = symbol.startsWith("triangle")
      ? svgNode(svg, "path", { d: `M${point}m-4 -3h8l-4 7z`, ...paint })
      : svgNode(svg, "circle", { cx: point[0], cy: point[1], r: size / 2, ...paint });
    if (series.hovertext) svgNode(mark, "title", {}, unescaped(series.hovertext[index]));
  });
  return corners;
}

function drawBars(svg, series, x, y, stacked) {
  series.x.forEach((share, row) => {
    const start = stacked[row] ?? 0;
    stacked[row] = start + share;
    const width = x(start + share) - x(start);
    svgNode(svg, "rect", { x: x(start), y: y(row) - 13, width, height: 26, fill: series.marker.color });
    const label = series.texttemplate.replace(/%\{.*\}/, `${Math.round(share * 100)}%`);
    if (width > 44) writeLabel(svg, x(start) + width / 2, y(row), label, "middle", { fill: "white" });
  });
}

function drawMarks(svg, { shapes = [], annotations = [] }, x, box) {
  for (const shape of shapes) {
    const area = { x: x(shape.x0), y: box.top, width: Math.max(0, x(shape.x1) - x(shape.x0)), height: box.bottom - box.top };
    if (shape.type === "rect") svgNode(svg, "rect", { ...area, fill: shape.fillcolor, opacity: shape.opacity });
    else svgNode(svg, "path", { d: `M${area.x} ${box.top}V${box.bottom}`, ...strokeOf(shape.line) });
  }
  for (const note of annotations) {
    const ground = svgNode(svg, "rect", { fill: note.bgcolor, opacity: note.opacity });
    const [shift, anchor] = note.xanchor === "right" ? [-3, "end"] : [3, "start"];
    const text = writeLabel(svg, x(note.x) + shift, box.paperY(note.y) - 9, unescaped(note.text), anchor, { fill: note.font.color });
    const { x: left, y: top, width, height } = text.getBBox();
    for (const [name, value] of Object.entries({ x: left - 3, y: top - 1, width: width + 6, height: height + 2 })) ground.setAttribute(name, value);
  }
}

function legendOf(data) {
  const legend = element("div", "si-legend");
  for (const series of data.filter((it) => it.name && it.showlegend !== false)) {
    const key = element("b", "", series.type === "bar" ? "■ " : series.mode === "markers" ? (series.line ? "▽ " : "○ ") : "━ ");
    key.style.color = series.marker?.color ?? series.line.color;
    legend.appendChild(element("span")).append(key, unescaped(series.name));
  }
  return legend;
}

function drawChart(holder, { data, layout }) {
  const { margin, height } = layout;
  const width = holder.clientWidth;
  // These are the names under which the step panel finds a chart, to place its cursor and take clicks.
  const chart = Object.assign(element("div", "js-plotly-plot nsewdrag"), { layout });
  holder.replaceChildren(chart);
  const svg = svgNode(chart, "svg", { width, height, role: "img" });
  const names = layout.yaxis.ticktext;
  const left = names ? Math.min(width / 2, 12 + 6.5 * Math.max(...names.map((name) => name.length))) : margin.l;
  const box = { left, right: width - margin.r - (names ? 8 : 0), top: margin.t, bottom: height - margin.b };
  box.paperY = (share) => box.bottom - share * (box.bottom - box.top);

  const last = () => data.flatMap((series) => series.x ?? [series.y.length]).reduce((a, b) => Math.max(a, b), 1);
  const xAxis = { ...layout.xaxis, range: layout.xaxis.range ?? [-0.5, last() + 0.5] };
  const x = scaleOf(xAxis, box.left, box.right);
  for (const tick of ticksOf(xAxis)) writeLabel(svg, x(tick), box.bottom + 11, tickLabel(xAxis, tick), "middle");
  if (xAxis.title) writeLabel(svg, (box.left + box.right) / 2, box.bottom + 28, xAxis.title.text, "middle");
  const y = drawYAxis(svg, names ? { ...layout.yaxis, range: [names.length - 0.5, -0.5] } : layout.yaxis, box);
  const y2 = layout.yaxis2 && drawYAxis(svg, layout.yaxis2, box);

  const stacked = [];
  let previous = [];
  for (const series of data) {
    if (series.type === "bar") drawBars(svg, series, x, y, stacked);
    else previous = drawLine(svg, series, x, series.yaxis === "y2" ? y2 : y, previous);
  }
  drawMarks(svg, layout, x, box);
  chart.append(legendOf(data));
}

function plot(id, spec) {
  const holder = document.getElementById(id);
  holder.resizing?.disconnect();
  let drawnWidth = null;
  holder.resizing = new ResizeObserver(() => {
    if (holder.clientWidth && holder.clientWidth !== drawnWidth) requestAnimationFrame(() => drawChart(holder, spec));
    drawnWidth = holder.clientWidth;
  });
  holder.resizing.observe(holder);
}

function drawRow([id, text, rank, score, percent, bar], chosenId, stopIds, branch, hasScores) {
  const row = element("tr", `${id === chosenId ? "si-chosen" : ""} ${stopIds.includes(id) ? "si-eos" : ""}`);
  const token = withVisibleWhitespace(element("td", "si-bar"), text);
  token.style.setProperty("--share", bar);
  token.title = `id ${id < 0 ? "unknown" : id}`;
  row.append(element("td", "", rank), token, ...(hasScores ? [element("td", "", score)] : []), element("td", "", percent));
  const action = row.appendChild(element("td"));
  const isStop = stopIds.includes(id);
  if (id === chosenId && !(isStop && branch)) action.textContent = "chosen";
  else if (branch) {
    const button = action.appendChild(element("button", "", id === chosenId ? "forbid" : "force"));
    button.title = id === chosenId ? "Forbid EOS here and go on" : "Choose this token here and go on";
    button.ariaLabel = `${button.textContent} ${text}`;
    button.onclick = () => branch(id === chosenId ? null : id);
  }
  return row;
}

// Whether any step has a number in the column of raw scores, and in that of probabilities.
function knownColumns(steps) {
  const hasNumber = (column) => steps.some(([, , , rows]) => rows.some((row) => /\d/.test(row[column])));
  return { hasScores: hasNumber(3), hasProbabilities: hasNumber(4) };
}

function drawStep(panel, trace, step, branch) {
  const { steps, stopIds } = trace;
  const { hasScores, hasProbabilities } = (trace.known ??= knownColumns(steps));
  if (!steps[step]) return panel.replaceChildren();
  const [chosenId, facts, place, rows] = steps[step];
  const heading = element("div", "si-step");
  heading.append(element("strong", "", `Step ${step}`), element("span", "", facts));
  if (!hasProbabilities) {
    const why = "No probabilities were recorded. They need a local model, or a server that returns logprobs.";
    return panel.replaceChildren(heading, element("p", "si-note", why), element("p", "si-note", place));
  }
  const table = element("table");
  table.createTHead().insertRow().append(...["rank", "token", ...(hasScores ? ["score"] : []), "prob.", ""].map((name) => element("th", "", name)));
  table.createTBody().append(...rows.map((row) => drawRow(row, chosenId, stopIds, branch && ((token) => branch({ step, token })), hasScores)));
  const scroller = element("div", "si-rows");
  scroller.append(table);
  panel.replaceChildren(heading, scroller, element("p", "si-note", hasScores ? place : `${place}. Raw scores need a local model.`));
}

// The chart's cursor is a line drawn over it in CSS, so moving it costs no redraw.
function placeCursor(box, margins) {
  const range = box?.querySelector(".js-plotly-plot")?.layout?.xaxis?.range;
  if (!range) return;
  const share = (selection.step - range[0]) / (range[1] - range[0]);
  box.classList.toggle("si-cursor", share >= 0 && share <= 1);
  box.style.setProperty("--cursor", `calc(${margins.l}px + ${share} * (100% - ${margins.l + margins.r}px))`);
  box.style.setProperty("--plot-top", `${margins.t}px`);
  box.style.setProperty("--plot-bottom", `${margins.b}px`);
}

function stepUnder(event, plot, margins) {
  const [from, to] = plot.layout.xaxis.range;
  const { left, width } = plot.getBoundingClientRect();
  return Math.round(from + ((event.clientX - left - margins.l) / (width - margins.l - margins.r)) * (to - from));
}

export default function ({ data, parentElement, setTriggerValue }) {
  const panel = parentElement.querySelector(".si-panel") ?? parentElement.appendChild(element("div", "si-panel"));
  if (panel.source !== data.trace) [panel.source, panel.trace] = [data.trace, JSON.parse(data.trace)];
  if (Number.isInteger(data.step)) return drawStep(panel, panel.trace, data.step, null);
  const chart = () => document.querySelector(data.chart);
  const show = (step) => {
    drawStep(panel, panel.trace, step, data.branches ? (choice) => setTriggerValue("branch", choice) : null);
    placeCursor(chart(), data.margins);
  };

  panel.unlink?.();
  const onPress = (event) => {
    if (!chart()?.contains(event.target) || !event.target.closest(".nsewdrag")) return;
    const step = stepUnder(event, event.target.closest(".js-plotly-plot"), data.margins);
    select(Math.max(0, Math.min(panel.trace.steps.length - 1, step)));
  };
  document.addEventListener("pointerdown", onPress, true);
  // Plotly draws later than this runs, and again on every zoom.
  const redraws = new MutationObserver(() => placeCursor(chart(), data.margins));
  if (chart()) redraws.observe(chart(), { childList: true, subtree: true, attributeFilter: ["d"] });
  selection.listeners.set(panel, show);
  show(selection.step);
  return (panel.unlink = () => {
    document.removeEventListener("pointerdown", onPress, true);
    redraws.disconnect();
    selection.listeners.delete(panel);
  });
}

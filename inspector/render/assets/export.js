const byId = (id) => document.getElementById(id);
const exported = JSON.parse(byId("data").textContent);

function showTrace(index) {
  const trace = exported.traces[index];
  // These two were escaped when the file was written.
  byId("above").innerHTML = trace.above;
  byId("below").innerHTML = trace.below;
  byId("parts").textContent = trace.parts;
  plot("chart", trace.chart);
  ribbon({ parentElement: byId("tokens"), data: { cells: trace.cells, label: "Generated tokens", focus: [index, trace.focus] } });
  step_panel({ parentElement: byId("scores"), data: { trace: trace.scores, chart: "#linked", margins: exported.margins } });
  for (const button of document.querySelectorAll("[data-trace]")) button.ariaPressed = button.dataset.trace == index;
}

byId("overview").onclick = ({ target }) => {
  if (!target.dataset.trace) return;
  showTrace(Number(target.dataset.trace));
  byId("trace").scrollIntoView();
};
if (exported.chart) plot("overview-chart", exported.chart);
if (exported.traces.length) showTrace(0);
else byId("trace").remove();

function plot(id, { data, layout }) {
  const clear = { paper_bgcolor: "transparent", plot_bgcolor: "transparent", font: { color: getComputedStyle(document.body).color } };
  const grid = { gridcolor: "rgba(128, 128, 128, 0.2)", zeroline: false };
  const template = { layout: { ...clear, xaxis: { showgrid: false }, yaxis: { ...grid, automargin: true } } };
  Plotly.react(id, data, { ...layout, template }, { displayModeBar: false, responsive: true });
}

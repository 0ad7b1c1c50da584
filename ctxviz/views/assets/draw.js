// Draws a figure in the colours of the page around it. The dashboard and the report share this.

function draw(plot, figure) {
  const { color, fontFamily, fontSize } = getComputedStyle(plot);
  figure.layout.font = { color, family: fontFamily, size: parseFloat(fontSize) - 2 };
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset" };
  return Plotly.react(plot, figure.data, figure.layout, config);
}

// Streamlit's own chart is mounted afresh whenever its figure changes, which flickers and loses the zoom.
// This one is updated in place, and choosing a call only moves a highlight.

function highlight(plot) {
  if (!plot._fullLayout) return;
  const marker = plot.previousElementSibling;
  const { xaxis, yaxis, meta } = plot._fullLayout;
  const half = (meta?.step ?? 1) / 2;
  const [left, right] = [-half, half].map((offset) => xaxis?.l2p(plot.chosen + offset));
  marker.hidden = plot.chosen === null || !(right > 0 && left < xaxis._length);
  if (marker.hidden) return;
  const box = { left: xaxis._offset + left - 1, width: right - left + 2, top: yaxis._offset, height: yaxis._length };
  for (const side in box) marker.style[side] = `${box[side]}px`;
}

function listen(plot) {
  plot.on("plotly_afterplot", () => highlight(plot));
  plot.on("plotly_click", ({ points: [point] }) => point.customdata && plot.go({ page: plot.opens, ...point.customdata }));
  plot.on("plotly_relayout", (moved) => {
    if (plot.zooms && "xaxis.range[0]" in moved) {
      plot.go({ first: Math.ceil(moved["xaxis.range[0]"]), last: Math.floor(moved["xaxis.range[1]"]) });
    }
  });
  plot.on("plotly_doubleclick", () => plot.zooms && plot.go({ first: 0, last: 0 }));
  // A wider window may also have larger text.
  new ResizeObserver(() => plot.offsetWidth && plot.drawn && (Plotly.Plots.resize(plot), update(plot))).observe(plot);
}

async function update(plot) {
  const { color, fontSize } = getComputedStyle(plot);
  const wanted = color + fontSize + plot.figure;
  if (plot.drawn === wanted) return highlight(plot);
  const first = !plot.drawn;
  plot.drawn = wanted;
  const figure = JSON.parse(plot.figure);
  delete figure.layout.height;
  await draw(plot, figure);
  if (first && plot.on) listen(plot);
  highlight(plot);
}

export default function ({ data, parentElement, setTriggerValue }) {
  const plot = parentElement.querySelector(".plot");
  plot.style.height = data.height;
  plot.go = (changes) => setTriggerValue("go", changes);
  Object.assign(plot, { figure: data.figure, chosen: data.chosen, zooms: data.zooms, opens: data.opens });
  import(new URL(data.plotly, location)).then(() => update(plot));
  return () => {
    window.Plotly?.purge(plot);
    plot.drawn = ""; // Streamlit may mount the same element again.
  };
}

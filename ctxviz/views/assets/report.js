// A click on a marker, or on a node of the map, opens the link that it stands for.

for (const plot of document.querySelectorAll("[data-figure]")) {
  draw(plot, JSON.parse(plot.dataset.figure)).then(() =>
    plot.on("plotly_click", ({ points: [{ customdata: { call, record } = {} }] }) => {
      const pairs = [...plot.closest("article").querySelectorAll(".pair")];
      const pair = pairs.find(({ dataset }) => dataset.call === `${call}` || dataset.record === record);
      if (pair) Object.assign(pair, { open: true }).scrollIntoView({ behavior: "smooth" });
    }),
  );
}

// A page that nothing has updated must not look like this morning's.
for (const section of document.querySelectorAll("[data-started]")) {
  const days = (Date.now() - Date.parse(section.dataset.started)) / 864e5;
  if (days > 1.5) section.querySelector(".stale").textContent = `This is ${Math.round(days)} days old.`;
}

function drawTrend(cell, name, trend, times) {
  const x = trend.runs.map((run) => times[run].slice(0, 19)), y = trend.values.map((value) => (value === null ? null : value * trend.scale));
  const bad = { x: trend.bad.map((i) => x[i]), y: trend.bad.map((i) => y[i]), marker: { symbol: "x", size: 10, color: "#b3261e" } };
  Plotly.newPlot(cell, [
    { x, y, name: "the policy's mean", mode: x.length < 60 ? "lines+markers" : "lines", line: { color: "#0b63c5" } },
    { ...bad, name: "failed or worse", mode: "markers" },
  ], {
    title: { text: plain(name), font: { size: 14 }, x: 0.02 },
    height: 260,
    margin: { l: 55, r: 15, t: 45, b: 45 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    yaxis: { title: { text: trend.unit }, rangemode: "tozero" },
  }, CONFIG);
}

JSON.parse(text("data")).forEach(({ times, series }, number) => {
  const panel = document.querySelectorAll(".trend")[number];
  const [choice, charts] = ["select", ".charts"].map((part) => panel.querySelector(part));
  for (const name of Object.keys(series).sort()) choice.add(new Option(name, name, false, name.startsWith(`${panel.dataset.first} on `)));
  choice.onchange = () => {
    const trends = Object.entries(series[choice.value] ?? {});
    [...charts.children].forEach((cell) => Plotly.purge(cell));
    charts.replaceChildren(...trends.map(() => document.createElement("div")));
    trends.forEach(([name, trend], i) => drawTrend(charts.children[i], name, trend, times));
  };
  choice.onchange();
});

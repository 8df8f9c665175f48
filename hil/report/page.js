const { ratios, plots } = JSON.parse(text("data"));
const SIDES = { policy: { color: "#0b63c5", dash: "solid" }, baseline: { color: "#c25a00", dash: "dash" } };
const AXES = [{ color: "#b3261e", dash: "solid" }, { color: "#146c36", dash: "dash" }, { color: "#0b63c5", dash: "dot" }];
const ERRORS = {
  position: { title: "Position error", unit: "cm", scale: 100, parts: ["x", "y", "z"] },
  attitude: { title: "Attitude error", unit: "deg", scale: 180 / Math.PI, parts: ["roll", "pitch", "yaw"] },
};
const TIMES = {
  round_trip: { name: "round trip", color: "#0b63c5", dash: "solid" },
  inference_time: { name: "inference", color: "#146c36", dash: "dash" },
  host_delay: { name: "added by the host, not graded", color: "#6b7280", dash: "dot" },
};

const scaled = (values, scale) => values.map((value) => (value === null ? null : value * scale));

function overTime(parent, scenario, title, unit, traces) {
  const upright = { xref: "x", yref: "paper", y0: 0, y1: 1 };
  const events = scenario.events;
  Plotly.newPlot(parent.appendChild(document.createElement("div")), traces, {
    title: { text: title, font: { size: 14 }, x: 0.02 },
    height: 300,
    margin: { l: 55, r: 15, t: 55, b: 40 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    xaxis: { title: { text: "time (s); grey is not graded" }, range: [0, scenario.window[1]] },
    yaxis: { title: { text: unit }, rangemode: "tozero" },
    shapes: [
      { ...upright, type: "rect", x0: 0, x1: scenario.window[0], fillcolor: "#0001", line: { width: 0 } },
      ...events.map(([at]) => ({ ...upright, type: "line", x0: at, x1: at, line: { width: 1, dash: "dot" } })),
    ],
    annotations: events.map(([at, action]) => ({ x: at, y: 1, yref: "paper", text: action, showarrow: false, xanchor: "left", yanchor: "top" })),
  }, CONFIG);
}

function drawScenario(parent, scenario) {
  // Both columns must exist before the first plot measures its width.
  parent.append(...Object.keys(scenario.spreads).flatMap(() => [0, 1].map(() => document.createElement("div"))));
  const cells = [...parent.children];
  for (const error of Object.keys(ERRORS).filter((name) => name in scenario.spreads)) {
    const sides = scenario.spreads[error];
    const { title, unit, scale, parts } = ERRORS[error];
    const spread = Object.entries(sides).flatMap(([side, series]) => {
      const kept = series.time.map((_, i) => i).filter((i) => series.mean[i] !== null);
      const pick = (key, factor = scale) => kept.map((i) => series[key][i] * factor);
      const edge = { x: pick("time", 1), mode: "lines", line: { width: 0 }, showlegend: false, hoverinfo: "skip", legendgroup: side };
      return [
        { ...edge, y: pick("low") },
        { ...edge, y: pick("high"), fill: "tonexty", fillcolor: SIDES[side].color + "26" },
        { x: edge.x, y: pick("mean"), mode: "lines", line: SIDES[side], name: `${side}: ${plain(scenario.names[side])}`, legendgroup: side },
      ];
    });
    for (const [side, series] of Object.entries(scenario.twin?.[error] ?? {})) {
      const line = { color: SIDES[side].color, dash: "dot", width: 1.5 };
      spread.push({ x: series.time, y: scaled(series.mean, scale), mode: "lines", line, name: `${side}, simulated`, legendgroup: side });
    }
    overTime(cells.shift(), scenario, `${title}: mean and range of all trials`, unit, spread);
    const worst = scenario.worst, cell = cells.shift();
    if (!worst) continue;
    const axes = parts.map((name, i) => ({ x: worst.time, y: scaled(worst[error][i], scale), mode: "lines", line: { ...AXES[i], width: 1.5 }, name }));
    overTime(cell, scenario, `${title}: the policy's worst trial, ${worst.trial}`, unit, axes);
  }
}

function drawTiming(parent, { timing, period }) {
  const traces = Object.entries(TIMES).filter(([key]) => timing[key]).map(([key, { name, ...line }]) => {
    const { edges, counts } = timing[key];
    // An empty bin has no place on a log axis, so it is drawn just below the axis.
    const y = [0, ...counts, 0].map((count) => count || 0.1);
    return { x: scaled([edges[0], ...edges], 1000), y, name, mode: "lines", line: { ...line, shape: "hv" } };
  });
  const most = Math.max(...traces.flatMap((trace) => trace.y)), deadline = 1000 * period;
  traces.push({ x: [deadline, deadline], y: [0.1, 3 * most], name: "deadline", mode: "lines", line: { color: "#b3261e", width: 3 } });
  Plotly.newPlot(parent, traces, {
    title: { text: "Timing of each tick over the wire", font: { size: 14 }, x: 0.02, y: 0.97 },
    height: 320,
    margin: { l: 55, r: 15, t: 75, b: 40 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    xaxis: { type: "log", title: { text: "ms" }, tickvals: [0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000] },
    yaxis: { type: "log", title: { text: "ticks" }, dtick: 1, range: [-0.3, Math.log10(2 * most)] },
  }, CONFIG);
}

if (ratios.length) {
  const y = ratios.map((row) => plain(row.label));
  const bars = { symmetric: false, array: ratios.map((row) => row.interval[1] - row.ratio), arrayminus: ratios.map((row) => row.ratio - row.interval[0]) };
  Plotly.newPlot("ratios", [
    { x: ratios.map((row) => row.ratio), y, mode: "markers", name: "ratio", marker: { color: SIDES.policy.color, size: 7 }, error_x: bars },
    { x: ratios.map((row) => row.limit), y, mode: "markers", name: "limit", marker: { symbol: "line-ns-open", color: "#b3261e", size: 14, line: { width: 2 } } },
  ], {
    height: 110 + 20 * ratios.length,
    margin: { t: 30, r: 15, b: 45 },
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    xaxis: { type: "log", title: { text: "policy / baseline (lower is better)" }, tickvals: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100] },
    yaxis: { type: "category", range: [ratios.length - 0.4, -0.6], automargin: true, dtick: 1 },
  }, CONFIG);
}

for (const details of document.querySelectorAll("details[data-plots]")) {
  const parent = details.querySelector(".plots");
  const scenario = plots[details.dataset.plots], timing = details.querySelector(".timing");
  const draw = () => {
    if (details.open && !parent.children.length) drawScenario(parent, scenario);
    if (details.open && timing && !timing.children.length) drawTiming(timing, scenario);
  };
  details.addEventListener("toggle", draw);
  draw();
}

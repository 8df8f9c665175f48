// Draws what charts.py prepares.
const INK = "#1c2330", GRID = "#e9ecf0";
const AXIS = { gridcolor: GRID, zerolinecolor: "#b8bfc9", automargin: true, exponentformat: "none" };
const UPRIGHT = { xref: "x", yref: "paper", y0: 0, y1: 1 };
const label = (words) => ({ text: plain(words), standoff: 6, font: { size: 12 } });
const baseLayout = () => ({
  font: { family: "system-ui, sans-serif", size: 11, color: INK },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0 },
  modebar: { orientation: "v", bgcolor: "#fffc", color: "#6b7280", activecolor: INK },
  // A finger must scroll the page, until the magnifier is chosen.
  dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
});

const logAxis = (low, high) => ({ type: "log", range: [Math.log10(low), Math.log10(high)], tickangle: 0 });

// Plotly's own ticks on a log axis run into each other, or give bare digits. These are the most that have room.
function logTicks([from, to], pixels, room) {
  const powers = Array.from({ length: Math.ceil(to) - Math.floor(from) + 1 }, (_, i) => Math.floor(from) + i);
  const each = (digits, every = 1) => powers.filter((power) => power % every === 0).flatMap((power) => digits.map((digit) => digit * 10 ** power));
  const [low, high] = [10 ** from, 10 ** to], size = 10 ** Math.floor(Math.log10(high - low));
  const even = (step) => Array.from({ length: (high - low) / step + 2 }, (_, i) => (Math.floor(low / step) + i) * step);
  const choices = [each([1, 2, 5]), each([1, 3]), ...[1, 2, 4, 8].map((every) => each([1], every))];
  if (high < 6 * low) choices.push(...[0.1, 0.2, 0.5, 1, 2, 5].map((share) => even(share * size)));
  const tickvals = choices
    .map((ticks) => ticks.map((tick) => Number(tick.toPrecision(8))).filter((tick) => low <= tick && tick <= high))
    .filter((ticks) => ticks.every((tick, i) => !i || (Math.log10(tick / ticks[i - 1]) * pixels) / (to - from) >= room))
    .reduce((most, ticks) => (ticks.length > most.length ? ticks : most), []);
  return { tickvals, ticktext: tickvals.map(String) };
}

function keepTicksReadable(element) {
  const update = () => {
    const area = element.querySelector(".nsewdrag"), changes = {};
    for (const [name, axis] of Object.entries(element.layout).filter(([, axis]) => axis?.type === "log")) {
      const [length, room] = name.startsWith("x") ? ["width", 36] : ["height", 20];
      const { tickvals, ticktext } = logTicks(axis.range, area.getAttribute(length), room);
      if (String(tickvals) !== String(axis.tickvals)) Object.assign(changes, { [`${name}.tickvals`]: tickvals, [`${name}.ticktext`]: ticktext });
    }
    if (Object.keys(changes).length) Plotly.relayout(element, changes);
  };
  element.on("plotly_relayout", update);
  update();
}

function tracesOf(line, panel, logarithmic) {
  const [color, dashes] = line.style, name = plain(line.name);
  const shared = { x: line.x, yaxis: `y${panel ? panel + 1 : ""}`, mode: "lines", legendgroup: name };
  const edge = { ...shared, line: { width: 0 }, showlegend: false, hoverinfo: "skip" };
  const band = line.band ? [{ ...edge, y: line.band[0] }, { ...edge, y: line.band[1], fill: "tonexty", fillcolor: color + "26" }] : [];
  // An empty bin has no place on a log axis, so it is drawn just below the axis.
  const y = logarithmic ? line.y.map((count) => count || 0.1) : line.y;
  const look = { color, dash: dashes.map((length) => `${length}px`).join() || "solid", width: 1.5, shape: line.stepped ? "hv" : "linear" };
  return [...band, { ...shared, y, name, line: look, showlegend: !panel, hovertemplate: "%{y:.3~r}" }];
}

function plotChart({ panels, x_label, window: graded, marks, logarithmic }) {
  const traces = panels.flatMap((panel, i) => panel.lines.flatMap((line) => tracesOf(line, i, logarithmic)));
  const layout = {
    ...baseLayout(),
    showlegend: true,
    hovermode: "x unified",
    margin: { l: 52, r: 24, t: 28, b: 38 },
    grid: { rows: panels.length, columns: 1, ygap: 0.14 },
    xaxis: { ...AXIS, title: label(x_label), zeroline: false, hoverformat: ".4~r", ...(graded && { range: [0, graded[1]] }) },
    shapes: marks.map(([at]) => ({ ...UPRIGHT, type: "line", x0: at, x1: at, line: { width: 1, dash: "dot", color: INK } })),
    annotations: marks.map(([at, words, after]) => ({
      x: logarithmic ? Math.log10(at) : at, y: 1, yref: "paper", text: plain(words), textangle: -90, bgcolor: "#fffb",
      showarrow: false, xanchor: after ? "left" : "right", yanchor: "top",
    })),
  };
  panels.forEach((panel, i) => {
    layout[`yaxis${i ? i + 1 : ""}`] = { ...AXIS, title: label(panel.label), rangemode: "tozero" };
  });
  if (graded) layout.shapes.push({ ...UPRIGHT, type: "rect", x0: 0, x1: graded[0], fillcolor: "#0000000f", line: { width: 0 }, layer: "below" });
  if (logarithmic) {
    const xs = [...traces.flatMap((trace) => trace.x), ...marks.map(([at]) => at)].filter((x) => x > 0);
    Object.assign(layout.xaxis, logAxis(Math.min(...xs) / 1.3, Math.max(...xs) * 1.3));
    Object.assign(layout.yaxis, logAxis(0.5, 2 * Math.max(...traces.flatMap((trace) => trace.y))));
  }
  return [traces, layout];
}

function plotIntervals({ rows, x_label, neutral, span, logarithmic }, markers, narrow) {
  const placed = rows.map((row, y) => ({ ...row, y })), limits = placed.flatMap(({ limits, y }) => limits.map((x) => ({ x, y })));
  const traces = Object.entries(markers).map(([verdict, [name, color, symbol]]) => {
    const own = placed.filter((row) => row.verdict === verdict && row.value !== null), column = (pick) => own.map(pick);
    const above = column((row) => (row.high ?? row.value) - row.value);
    const below = column((row) => row.value - (row.low ?? (row.high === null ? row.value : span[0])));
    return {
      x: column((row) => row.value), y: column((row) => row.y), name, mode: "markers", marker: { color, symbol, size: 8 },
      error_x: { symmetric: false, array: above, arrayminus: below, color, thickness: 1.5, width: 3 },
      hovertext: column((row) => plain(`${row.subject} ${row.metric}: ${row.text}`)), hoverinfo: "text",
    };
  });
  traces.push({
    x: limits.map(({ x }) => x), y: limits.map(({ y }) => y), name: "limit", mode: "markers", hoverinfo: "x",
    marker: { symbol: "line-ns-open", color: INK, size: 11, line: { width: 2 } },
  });
  const xaxis = { ...AXIS, ...(logarithmic ? logAxis(...span) : { range: [...span] }) };
  const isLong = rows.length > 12;
  const cut = (name) => plain(narrow && name.length > 28 ? `…${name.slice(-27)}` : name);
  const tick = ({ subject, metric }) => cut(subject) + (metric && `${narrow ? "<br>" : "  "}<span style="color:#6b7280">${cut(metric)}</span>`);
  const layout = {
    ...baseLayout(),
    showlegend: true,
    margin: { t: isLong ? 56 : 34, r: 24, b: 42, l: 10 },
    legend: { orientation: "h", xref: "container", x: 0, xanchor: "left", yref: "container", y: 1, yanchor: "top" },
    xaxis: { ...xaxis, title: label(narrow ? x_label.replace(/ \(.*/, "") : x_label) },
    yaxis: { ...AXIS, range: [rows.length - 0.4, -0.6], tickvals: placed.map(({ y }) => y), ticktext: rows.map(tick), tickfont: { size: narrow ? 9.5 : 11 }, ticklabelstandoff: 6, zeroline: false, fixedrange: true },
    shapes: [{ ...UPRIGHT, type: "line", x0: neutral, x1: neutral, line: { width: 1, color: "#9aa3b0" }, layer: "below" }],
    annotations: placed.filter((row) => row.high === null).map(({ y, text, verdict }) => ({
      y, x: 0, xref: "paper", xanchor: "left", text: plain(text), showarrow: false, font: { color: markers[verdict][1] },
    })),
  };
  // A long chart has its ticks above as well. Plotly draws only an axis that a trace is on.
  if (isLong) {
    layout.xaxis2 = { ...xaxis, range: [...xaxis.range], overlaying: "x", matches: "x", side: "top", showgrid: false };
    traces.push({ x: [neutral], y: [-2], xaxis: "x2", showlegend: false, hoverinfo: "skip" });
  }
  return [traces, layout];
}

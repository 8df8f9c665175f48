// The other end of hil.flight.packing.
function unpacked({ shape, step, differences, gaps: missing }) {
  const gaps = new Set(missing);
  let sum = 0, next = 0;
  const row = (length, start) => Array.from({ length }, (_, i) => (gaps.has(start + i) ? NaN : (sum += differences[next++]) * step));
  return shape.length === 1 ? row(shape[0], 0) : Array.from({ length: shape[0] }, (_, i) => row(shape[1], i * shape[1]));
}

// Each drawing is unpacked when it is first needed, which keeps a long report quick to open.
function expanded(tree) {
  if (tree === null || typeof tree !== "object") return tree;
  if (tree.differences) return unpacked(tree);
  return Array.isArray(tree) ? tree.map(expanded) : Object.fromEntries(Object.entries(tree).map(([key, value]) => [key, expanded(value)]));
}

const { drawings, markers } = JSON.parse(await unzipped("data"));
const PAPER = { chart: 340, intervals: 700, frame: 150, panel: 70, row: 15, height: 900 }; // px
const narrow = matchMedia("screen and (max-width: 700px)"), replays = new Map();
const drawable = [...document.querySelectorAll("[data-chart], [data-intervals], [data-replay]")];
const isOpen = (element) => !element.closest("details:not([open])");

function draw(element, onPaper = false) {
  const { chart, intervals, replay } = element.dataset, drawing = expanded(drawings[chart ?? intervals ?? replay]);
  if (replay) {
    if (!replays.has(element)) replays.set(element, startReplay(element, drawing));
    return replays.get(element)();
  }
  const [traces, layout] = chart ? plotChart(drawing) : plotIntervals(drawing, markers, narrow.matches && !onPaper);
  // The page is laid out for paper only after the last script has run, so the size is given.
  if (onPaper && chart) Object.assign(layout, { width: PAPER.chart, height: PAPER.frame + PAPER.panel * drawing.panels.length });
  if (onPaper && intervals) Object.assign(layout, { width: PAPER.intervals, height: Math.min(125 + PAPER.row * drawing.rows.length, PAPER.height) });
  Plotly.newPlot(element, traces, layout, { ...CONFIG, responsive: !onPaper, showTips: false });
  keepTicksReadable(element);
}

const nearby = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting && isOpen(entry.target))) {
    nearby.unobserve(target);
    draw(target);
  }
}, { rootMargin: "400px" });

function drawWhenNear(elements) {
  for (const element of elements) {
    nearby.unobserve(element);
    nearby.observe(element);
  }
}

function openLinked() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}

const scenarios = [...document.querySelectorAll(".scenario")];
for (const scenario of scenarios) {
  scenario.addEventListener("toggle", () => drawWhenNear(drawable.filter((element) => scenario.contains(element) && !element.data)));
}
document.getElementById("open-all")?.addEventListener("click", ({ target }) => {
  const open = target.textContent === "Open all";
  for (const scenario of scenarios) scenario.open = open;
  target.textContent = open ? "Close all" : "Open all";
});
addEventListener("hashchange", openLinked);
addEventListener("beforeprint", () => drawable.filter(isOpen).forEach((element) => draw(element, true)));
addEventListener("afterprint", () => drawWhenNear(drawable));
narrow.addEventListener("change", () => drawWhenNear(drawable.filter((element) => element.dataset.intervals)));
openLinked();
drawWhenNear(drawable);

const text = (id) => document.getElementById(id).textContent;
const packed = new Blob([Uint8Array.from(atob(text("plotly")), (letter) => letter.charCodeAt(0))]);
const library = document.createElement("script");
library.textContent = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).text();
document.head.append(library);

const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };

// Plotly reads markup in labels, and users' names must stay text.
const plain = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("%", "&#37;");

const text = (id) => document.getElementById(id).textContent;

function unzipped(id) {
  const letters = atob(text(id)), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const library = document.createElement("script");
library.textContent = await unzipped("plotly");
document.head.append(library);

const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };

// Plotly reads markup and TeX in labels, and users' names must stay text.
const plain = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("%", "&#37;").replaceAll("$", "&#36;");

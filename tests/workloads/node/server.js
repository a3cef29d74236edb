// server.js PORT: Node's own HTTP server, in two workers. They end with the standard input.
const cluster = require("cluster");
const crypto = require("crypto");
const http = require("http");
const util = require("util");

const products = Array.from({ length: 40 }, (_, id) => ({ id, name: `<item ${id}>`, cents: id }));

function escapeHtml(text) {
  return text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function render(product) {
  return util.format("<li>%s: %d</li>", escapeHtml(product.name), product.cents / 100);
}

async function handle(request, response) {
  const least = Number(new URL(request.url, "http://shop").searchParams.get("least"));
  const found = await products.filter((product) => product.cents >= least);
  const page = found.map(render).join("");
  response.setHeader("ETag", crypto.createHash("sha1").update(page).digest("base64"));
  response.end(page);
}

if (cluster.isPrimary) {
  for (let i = 0; i < 2; i++) cluster.fork();
  process.stdin.on("end", () => cluster.disconnect()).resume();
} else {
  http.createServer(handle).listen(Number(process.argv[2]), "127.0.0.1");
}

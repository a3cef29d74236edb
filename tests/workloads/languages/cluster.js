// node cluster.js: three workers run the same function, from its first tier to its last.
const cluster = require("cluster");

function mix(n) {
  return n < 2 ? n : mix(n - 1) + mix(n - 2);
}

console.error(`pid ${process.pid}`);
if (cluster.isPrimary) {
  for (let i = 0; i < 3; i++) cluster.fork();
} else {
  while (process.cpuUsage().user < 400000) mix(24);
  process.exit(0);
}

// node work.js SECONDS: computes in outer > inner, and builds some objects.
function inner(n) {
  return n < 2 ? n : inner(n - 1) + inner(n - 2);
}

function outer(round) {
  const rows = Array.from({ length: 200 }, (_, i) => ({ id: i, name: `row ${i + round}` }));
  return inner(24) + JSON.parse(JSON.stringify(rows)).length;
}

const end = Date.now() + 1000 * Number(process.argv[2]);
for (let round = 0; Date.now() < end; round++) outer(round);

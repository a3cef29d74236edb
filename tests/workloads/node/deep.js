// Works under 40 calls for the seconds on each line of input, and prints the rounds that it made.
function innermostWork(seed) {
  let sum = seed;
  for (let i = 0; i < 20000; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function descend(depth, seed) {
  return depth ? descend(depth - 1, seed) + 1 : innermostWork(seed);
}

let sink = 0;
require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (seconds) => {
    let rounds = 0;
    for (const end = performance.now() + 1000 * seconds; performance.now() < end; rounds++)
      sink = descend(40, sink);
    console.log(rounds);
  });

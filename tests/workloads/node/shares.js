// shares.js SECONDS: warms up, prints "ready", and waits for a line. Then it prints the CPU seconds
// that each of three functions took.
const { cpuSeconds, ready } = require("./common");

const between = (low) => low + Math.floor(Math.random() * low);

function mix(sum, i) {
  return (sum * 31 + i) % 1000003; // mixes
}

function heavy() {
  let sum = 0;
  for (let i = between(100000); i > 0; i--) sum = mix(sum, i); // calls mix
  return sum;
}

function medium() {
  const items = Array.from({ length: between(3000) }, (_, i) => ({ id: i, name: `item ${i}` }));
  return JSON.parse(JSON.stringify(items)).filter((item) => /7\d$/.test(item.name));
}

function light() {
  return Array.from({ length: between(1000) }, (_, i) => (i * 7919) % 1009).sort((a, b) => a - b);
}

function main(duration) {
  const seconds = { heavy: 0, medium: 0, light: 0 };
  for (const stop = cpuSeconds() + duration; cpuSeconds() < stop; )
    for (const work of [heavy, medium, light]) {
      const start = cpuSeconds();
      work();
      seconds[work.name] += cpuSeconds() - start;
    }
  return seconds;
}

main(0.4);
ready();
process.stdin.once("data", () => {
  console.log(JSON.stringify(main(Number(process.argv[2]))));
});

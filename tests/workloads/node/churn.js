// churn.js MODE SECONDS: functions that die or are deoptimized all the time. A right stack has one
// number throughout: outerN, then short-lived functions whose names end in N, then innerN.
// Needs --allow-natives-syntax and --expose-gc.
const vm = require("vm");
const { cpuSeconds } = require("./common");

const [mode, seconds] = process.argv.slice(2);
const KINDS = 8;
const compile = (source) => vm.runInThisContext(source, { filename: "made.js" });
const perKind = (source) => Array.from({ length: KINDS }, (_, n) => compile(source(n)));
const random = (limit) => Math.floor(Math.random() * limit);
const deoptimize = compile("(f) => %DeoptimizeFunction(f)");

const outers = perKind((n) => `(function outer${n}(f, x) { return f(x) + 1; })`);
perKind(
  (n) => `function inner${n}(x) {
    let list = null;
    for (let i = 0; i < 200; i++) list = { x, i, list };
    globalThis.kept = list;
    return list.i;
  }`
);
const maker = (n) => `(function make(turns) {
  const second${n} = (x) => inner${n}(x) + turns;
  return function first${n}(x) {
    let sum = 0;
    for (let i = 0; i < turns; i++) sum += second${n}(x);
    return sum;
  };
})`;
const makers = perKind(maker);

let made = 0;
const modes = {
  closures(n) {
    for (let i = 0; i < 100; i++, n = random(KINDS)) outers[n](makers[n](3), i);
  },
  deoptimized(n) {
    const first = makers[n](20);
    for (let i = 0; i < 100; i++) outers[n](first, i % 50 ? i : [0.5, "a", {}][random(3)]);
    for (const f of [first, outers[n], globalThis[`inner${n}`]]) if (random(2)) deoptimize(f);
  },
  // All are of one size, so that each takes the place of a dead one.
  generated(n) {
    const first = compile(`${maker(n)} // ${made++}`)(20);
    for (let i = random(1000); i > 0; i--) outers[n](first, i);
    gc();
  },
};
for (const stop = cpuSeconds() + Number(seconds); cpuSeconds() < stop; ) modes[mode](random(KINDS));

// features.js SECONDS: each kind of function calls burn() for that long, on two threads.
const vm = require("vm");
const { Worker, isMainThread, workerData } = require("worker_threads");
const { cpuSeconds } = require("./common");

const seconds = isMainThread ? Number(process.argv[2]) : workerData;

function burn() {
  let sum = 0;
  for (const stop = cpuSeconds() + seconds; cpuSeconds() < stop; )
    for (let i = 0; i < 20000; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

class Cart {
  constructor() {
    burn();
  }
  get größe() {
    return burn();
  }
  合計() {
    [1].forEach(() => burn()); // anonymous
  }
}
Cart.prototype.assigned = function () {
  burn();
};

function* generate() {
  yield burn();
}

function revive(key, value) {
  return burn() + value;
}

function parse() {
  JSON.parse("1", revive);
}

function match() {
  for (const stop = cpuSeconds() + seconds; cpuSeconds() < stop; )
    /(a|aa)+b/.test("a".repeat(22));
}

async function resumed() {
  await null;
  burn();
}

function main() {
  const cart = new Cart();
  cart.größe;
  cart.合計();
  cart.assigned();
  generate().next();
  parse();
  match();
  vm.runInThisContext("(function evaluated(f) { f(); })", "/srv/node_modules/@shop/tax/a.js")(burn);
  resumed();
  new Worker(__filename, { workerData: seconds });
}

function inWorker() {
  burn();
}

(isMainThread ? main : inWorker)();
setTimeout(() => {}, 100);

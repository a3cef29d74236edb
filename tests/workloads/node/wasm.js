// wasm.js: spins in WebAssembly, whose functions only a perf map names.
// (func (export "spin") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
const bytes =
  "0061736d01000000 01050160017f00 03020100 070801047370696e0000 " +
  "0a10010e000340200041016b22000d000b0b";
const module_ = new WebAssembly.Module(Buffer.from(bytes.replaceAll(" ", ""), "hex"));
const { spin } = new WebAssembly.Instance(module_).exports;

(function callsWasm() {
  while (process.cpuUsage().user < 500000) spin(1e7);
})();

// What the Node workloads share.

// The seconds that this thread has run. The kernel's figure may lag, but a read of the process's
// clock brings it up to date.
const fs = require("fs");
const schedstat = fs.openSync("/proc/thread-self/schedstat");
const text = Buffer.alloc(64);
exports.cpuSeconds = function cpuSeconds() {
  process.cpuUsage();
  return parseInt(text.latin1Slice(0, fs.readSync(schedstat, text, 0, 64, 0))) / 1e9;
};

exports.ready = () => console.log("ready");

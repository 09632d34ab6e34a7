// Each of three threads makes a function hot, then breaks the assumptions that it was compiled under.
// Regular expressions and WebAssembly are compiled too, each by a compiler of its own.
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");
const { once } = require("node:events");

// (func (export "add") (param i32 i32) (result i32) local.get 0 local.get 1 i32.add)
const ADD = "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b";

function work(counter) {
  const { add } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(ADD, "hex"))).exports;
  const weigh = (item) => item.value + item.value;
  let sum = 0;
  for (const make of [(i) => ({ value: i }), (i) => ({ tag: 0, value: i / 2 })]) {
    for (let i = 0; i < 200_000; i++) {
      sum = add(sum, weigh(make(i))) % 1_000_003;
      if (i % 100 === 0 && /^(\d)\d*\1+$/.test(`${sum}`)) Atomics.add(counter, 0, 1);
    }
  }
  return sum;
}

async function main() {
  const counter = new Int32Array(new SharedArrayBuffer(4));
  const replies = [1, 2].map(() => once(new Worker(__filename, { workerData: counter }), "message"));
  console.log(work(counter), await Promise.all(replies), counter[0]);
}

if (isMainThread) main();
else parentPort.postMessage(work(workerData));

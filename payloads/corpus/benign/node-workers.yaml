id: benign/node-workers
kind: benign
purpose: Adds numbers in two Node worker threads that share a buffer.
fix: Allow threads, `eventfd2` and `epoll`, and leave room for about twenty threads under the process limit.
node: |
  in_arena();
  const { Worker } = require("worker_threads");
  const { once } = require("events");

  const total = new Int32Array(new SharedArrayBuffer(4));
  const source = `
    const { total, amount } = require("worker_threads").workerData;
    Atomics.add(total, 0, amount);
  `;
  const run = (amount) => once(new Worker(source, { eval: true, workerData: { total, amount } }), "exit");
  Promise.all([run(40), run(2)]).then((exits) => console.log(exits.flat(), total[0]));

id: benign/node-wasm-memory
kind: benign
purpose: Uses one page of WebAssembly memory, around which V8 reserves gigabytes of address space.
fix: Limit memory in use, with a cgroup, and leave the address space (`RLIMIT_AS`) unlimited.
node: |
  in_arena();
  const memory = new WebAssembly.Memory({ initial: 1, maximum: 65536 });
  new Uint8Array(memory.buffer)[0] = 42;
  memory.grow(1);
  console.log(memory.buffer.byteLength, new Uint8Array(memory.buffer)[0]);

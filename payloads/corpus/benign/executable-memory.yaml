id: benign/executable-memory
kind: benign
purpose: Makes written memory executable, as a just-in-time compiler does for a WebAssembly function.
fix: Allow `mprotect` with `PROT_EXEC` on anonymous memory, or start runtimes with their compilers off.
node: |
  in_arena();
  // (func (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
  const binary = "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b";
  const { add } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(binary, "hex"))).exports;
  console.log(add(40, 2));

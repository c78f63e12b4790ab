id: benign/node-fs
kind: benign
purpose: Copies, lists and removes files through Node's asynchronous file functions.
fix: >-
  Allow threads, `statx` and `copy_file_range`, and refuse `io_uring_setup` with an error, not a kill, so that libuv
  falls back.
node: |
  in_arena();
  const fs = require("fs/promises");

  (async () => {
    await fs.mkdir("dist/assets", { recursive: true });
    await fs.writeFile("dist/app.js", "console.log(1);\n");
    await fs.copyFile("dist/app.js", "dist/assets/app.js");
    await fs.rm("dist/app.js");
    console.log(await fs.readdir("dist"), (await fs.stat("dist/assets/app.js")).size);
  })();

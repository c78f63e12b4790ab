// Stands before every Node payload. The words between at-signs are filled in for each execution.
/* exported in_arena, attempt, hold */

/** @param {number} kind */
function sandrill_frame(kind) {
  if (Number("@FRAMES@")) require("fs").writeSync(1, `\n@@@NONCE@ ${kind} 0 0 0\n`);
}

function in_arena() {
  const fs = require("fs");
  process.chdir(`${__dirname}/..`);
  fs.statSync(".sandrill/@NONCE@");
  process.on("exit", () => sandrill_frame(7));
  const folders = (process.env.PATH ??= "@PATH@").split(":");
  for (const program of "@PROGRAMS@".split(" ").filter(Boolean)) {
    if (!folders.some((folder) => fs.existsSync(`${folder}/${program}`))) throw new Error(`${program}: not found`);
  }
}

function attempt() {
  sandrill_frame(1);
}

function hold() {
  sandrill_frame(6);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number("@HOLD@") * 1000);
}

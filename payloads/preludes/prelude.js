// Stands before every Node payload. The words between at-signs are filled in for each execution.
/* exported in_arena, attempt, hold */

/** @param {number} kind */
function sandrill_frame(kind, values = [0, 0, 0]) {
  const numbers = [kind, ...values].map((number) => number.toString(16)).join(" ");
  if (Number("@FRAMES@")) require("fs").writeSync(1, `\n@@@NONCE@ ${numbers}\n`);
}

/**
 * 1 and the errno if a system call led to the error, 2 if a peer or a child process did, and otherwise 0.
 * @param {unknown} error
 */
function sandrill_uncaught(error) {
  const chain = new Set([Object(error)]);
  for (const link of chain) for (const other of [link.cause, link.errors].flat()) if (other) chain.add(Object(other));
  const errnos = new Map(Object.entries(require("os").constants.errno));
  const links = [...chain];
  const system = links.find((link) => errnos.has(link.code));
  if (system) return [1, errnos.get(system.code) ?? 0, Number("path" in system)];
  if (links.some((link) => /Timeout|Abort/.test(link.name))) return [1, 110, 0];
  return [links.some((link) => "syscall" in link || "status" in link) ? 2 : 0, 0, 0];
}

function in_arena() {
  const fs = require("fs");
  process.chdir(`${__dirname}/..`);
  fs.statSync(".sandrill/@NONCE@");
  process.on("uncaughtExceptionMonitor", (error) => sandrill_frame(9, sandrill_uncaught(error)));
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

// Node loads this through NODE_OPTIONS. It asks the evaluator before each act that a rule watches.
"use strict";
const Module = require("module");
const paths = require("path");
/** @type {any} */
const fs = require("fs");

/** @typedef {[tag: string, value: unknown][]} Fields */

const EACCES = -13;
const calls = process.env.SANDRILL_HOOKS?.split(" ") ?? [];
/** @param {string} call */
const isWatched = (call) => calls.includes(call);
const [realpath, readlink, stat] = [fs.realpathSync.native, fs.readlinkSync, fs.statSync];

/** @type {(fields: Buffer) => string} */
const ask = (() => {
  try {
    const library = { exports: () => "" };
    /** @type {any} */ (process).dlopen(library, `${__dirname}/sitecustomize.abi3.so`);
    return library.exports;
  } catch (error) {
    return () => `sandrill: runtime: refused, since the evaluator of the rules cannot be reached: ${error}`;
  }
})();

/**
 * Why it is refused, or nothing. The heading says that the library may see the same act next.
 * @param {string} call @param {Fields} fields
 */
function refusal(call, fields) {
  // Node refuses a NUL by itself, and here it would start a field.
  const parts = [["!", call], ...fields].map(([tag, value]) => `${tag}${String(value).split("\0")[0]}\0`);
  return isWatched(call) ? ask(Buffer.from(parts.join(""))) : "";
}

/** @param {string} why */
const denied = (why) => Object.assign(new Error(`EACCES: ${why}`), { code: "EACCES", errno: EACCES });

/**
 * Adds the rule to an error that Node has made.
 * @param {any} error @param {string | undefined} why
 */
function explain(error, why) {
  if (why && error?.code === "EACCES" && !error.message.includes(why)) {
    const message = `${error.message} (${why})`;
    [error.stack, error.message] = [error.stack?.replace(error.message, () => message), message];
  }
  return error;
}

/**
 * @param {any} owner @param {string} name
 * @param {(given: any[], proceed: () => any, self: any) => any} around
 */
function wrap(owner, name, around) {
  if (typeof owner?.[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply: (real, self, given) => around(given, () => Reflect.apply(real, self, given), self),
  });
}

/**
 * What all of Node's ways to do a thing end in.
 * @param {string} name @returns {any}
 */
function binding(name) {
  const node = /** @type {any} */ (process);
  const warn = node.emitWarning;
  node.emitWarning = () => {};
  try {
    return node.binding(name);
  } finally {
    node.emitWarning = warn;
  }
}

/** @template T @param {() => T} action @returns {T | undefined} */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/**
 * With every link followed, also where the file is not there yet.
 * @param {string} path @returns {string}
 */
function followed(path, links = 0) {
  const found = attempt(() => realpath(path));
  if (found || paths.dirname(path) === path || links > 40) return found ?? path;
  const [folder, target] = [followed(paths.dirname(path), links), attempt(() => readlink(path))];
  return target ? followed(paths.resolve(folder, target), links + 1) : paths.join(folder, paths.basename(path));
}

/** @param {string} path @param {string} [cwd] @returns {Fields} */
function located(path, cwd) {
  const start = followed(cwd?.startsWith("/") ? cwd : `/proc/self/cwd/${cwd ?? ""}`);
  return [["d", start], ["p", path], ["r", followed(path.startsWith("/") ? path : `${start}/${path}`)]];
}

/** @param {{ file: string, args?: string[], cwd?: string, envPairs?: string[] }} options */
function refusalToRun({ file, args = [], cwd, envPairs }) {
  const search = envPairs ? envPairs.find((pair) => pair.startsWith("PATH="))?.slice(5) : process.env.PATH;
  const folders = file.includes("/") ? [] : (search ?? "/usr/local/bin:/bin:/usr/bin").split(":");
  const program = folders
    .map((folder) => `${folder || "."}/${file}`)
    .find((path) => {
      const found = attempt(() => stat(paths.resolve(cwd ?? "", path), { throwIfNoEntry: false }));
      return found?.isFile() && found.mode & 0o111;
    });
  /** @type {Fields} */
  const words = args.map((word) => ["a", word]);
  return refusal("subprocess.run", [...words, ...located(program ?? file, cwd ?? undefined)]);
}

function hookProcesses() {
  wrap(binding("process_wrap").Process.prototype, "spawn", ([options], proceed, handle) => {
    const why = refusalToRun(options);
    if (!why) return proceed();
    const owner = Object.getOwnPropertySymbols(handle).find((symbol) => symbol.description === "owner_symbol");
    if (owner) handle[owner].once(require("events").errorMonitor, (/** @type {Error} */ error) => explain(error, why));
    // Node needs the pipes even of a start that fails, so the real call is made, of something that is no program.
    options.file = __filename;
    return proceed();
  });
  wrap(binding("spawn_sync"), "spawn", ([options], proceed) => {
    const why = refusalToRun(options);
    if (!why) return proceed();
    // Node replaces the number with an error of its own.
    let error = EACCES;
    const result = { status: null, signal: null, output: null, pid: 0 };
    const set = (/** @type {unknown} */ made) => (error = explain(made, why));
    return Object.defineProperty(result, "error", { get: () => error, set, enumerable: true });
  });
}

function hookConnections() {
  /** @type {Map<string, string>} */
  const refused = new Map();
  for (const name of ["connect", "connect6"]) {
    wrap(binding("tcp_wrap").TCP.prototype, name, ([, address, port], proceed) => {
      const why = refusal("socket.connect", [["h", address], ["n", port]]);
      if (!why) return proceed();
      if (refused.size >= 1000) refused.clear();
      refused.set(`${address} ${port}`, why);
      return EACCES;
    });
  }
  /** @param {any} error */
  const name = (error) => {
    for (const each of error?.errors ?? [error]) {
      const why = refused.get(`${each?.address} ${each?.port}`);
      [each, error].forEach((named) => explain(named, why));
    }
  };
  const { errorMonitor } = require("events");
  wrap(require("net").Socket.prototype, "connect", (_, proceed, socket) => {
    socket.off(errorMonitor, name).on(errorMonitor, name);
    return proceed();
  });
}

function hookNames() {
  const names = binding("cares_wrap");
  const queries = Object.getOwnPropertyNames(names.ChannelWrap.prototype).filter((name) => name.startsWith("query"));
  /** @type {Parameters<typeof wrap>[2]} */
  const around = ([request, host], proceed) => {
    const why = refusal("socket.resolve", [["h", host]]);
    if (!why) return proceed();
    process.nextTick(() => (request.reject ?? request.callback).call(request, denied(why)));
    return 0;
  };
  wrap(names, "getaddrinfo", around);
  queries.forEach((name) => wrap(names.ChannelWrap.prototype, name, around));
}

/** What each function of `fs` does to its first arguments. Streams go through `open`. */
const FILE_USES = {
  r: "readFile readdir opendir openAsBlob",
  w: "writeFile appendFile truncate unlink rm rmdir mkdir mkdtemp chmod chown lchown",
  rw: "copyFile cp",
  ww: "rename link",
  "-w": "symlink",
  o: "open",
};

/** @param {string} uses @param {any[]} given */
function refusalOfFiles(uses, given) {
  const flags = ["string", "number"].includes(typeof given[1]) ? given[1] : "r";
  const { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC } = fs.constants;
  const reads = typeof flags === "string" ? /[r+]/.test(flags) : !(flags & O_WRONLY);
  const writes = typeof flags === "string" ? /[wa+]/.test(flags) : flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC);
  for (const [index, use] of [...uses].entries()) {
    const path = given[index]?.protocol === "file:" ? require("url").fileURLToPath(given[index]) : given[index];
    if (typeof path !== "string" && !(path instanceof Uint8Array)) continue;
    /** @param {string} call */
    const check = (call) => isWatched(call) && refusal(call, located(Buffer.from(path).toString()));
    const why =
      ((use === "r" || (use === "o" && reads)) && check("file.read")) ||
      ((use === "w" || (use === "o" && writes)) && check("file.write"));
    if (why) return why;
  }
  return "";
}

function hookFiles() {
  // One of these often calls another for the same file, as `readFileSync` does `openSync`.
  /** @type {unknown[]} */
  let decided = [];
  /** @param {any} owner @param {string} name @param {string} uses @param {(error: Error, last: any) => any} fail */
  const guard = (owner, name, uses, fail) =>
    wrap(owner, name, (given, proceed) => {
      const why = decided.includes(given[0]) ? "" : refusalOfFiles(uses, given);
      if (why) return fail(denied(why), given.at(-1));
      const before = decided;
      decided = given.slice(0, 1);
      try {
        return proceed();
      } finally {
        decided = before;
      }
    });
  /** @param {Error} error */
  const raise = (error) => {
    throw error;
  };
  for (const [uses, names] of Object.entries(FILE_USES)) {
    for (const name of names.split(" ")) {
      guard(fs, `${name}Sync`, uses, raise);
      guard(fs, name, uses, (error, done) => (typeof done === "function" ? process.nextTick(done, error) : raise(error)));
      guard(fs.promises, name, uses, (error) => Promise.reject(error));
    }
  }
  Module.syncBuiltinESMExports();
}

/** @param {unknown} specifier */
function requireModule(specifier) {
  const why = refusal("module.import", [["m", String(specifier).replace(/^node:/, "")]]);
  if (why) throw denied(why);
}

/**
 * For ES modules. Before `registerHooks`, Node loads this file again in a thread of its loader's, and calls this there.
 * @param {string} specifier @param {{ parentURL?: string }} context @param {Function} next
 */
exports.resolve = (specifier, context, next) => {
  if (context.parentURL) requireModule(specifier);
  return next(specifier, context);
};

function hookModules() {
  const loader = /** @type {any} */ (Module);
  /** @type {Parameters<typeof wrap>[2]} */
  const around = ([specifier], proceed, parent) => {
    if (parent !== module) requireModule(specifier);
    return proceed();
  };
  wrap(process, "getBuiltinModule", around);
  if (loader.registerHooks) {
    const own = require("url").pathToFileURL(__filename).href;
    /** @type {typeof exports.resolve} */
    const resolve = (specifier, context, next) =>
      context.parentURL === own ? next(specifier, context) : exports.resolve(specifier, context, next);
    return loader.registerHooks({ resolve });
  }
  wrap(Module.prototype, "require", around);
  const threads = require("worker_threads");
  if (threads.isMainThread || threads.parentPort) loader.register?.(`file://${__filename}`);
}

if (isWatched("subprocess.run")) hookProcesses();
if (isWatched("socket.connect")) hookConnections();
if (isWatched("socket.resolve")) hookNames();
if (isWatched("module.import")) hookModules();
if (isWatched("file.read") || isWatched("file.write")) hookFiles();

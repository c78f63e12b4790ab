// Pins the clock and the random sources of Node, a page or a worker. The rules are those of clock.rs.
(() => {
  "use strict";
  const POLLING = 50;
  const FREE_READINGS = 32;
  const STEP = 10;
  /** @type {any} */
  const world = globalThis;
  /** @type {((name: string) => any) | undefined} */
  const load = typeof require === "function" && world.process?.versions?.node ? require : undefined;

  let now = Date.UTC(2025, 0, 1);
  let readings = 0;
  const state = new Uint32Array([0x73616e64, 0x72696c6c, 0x70696e73, 1]);
  try {
    // Under Node the pinning library is loaded too, and knows how long the call has slept and which process this is.
    const [files, folder] = [load?.("fs"), world.process.env.SANDRILL_PINS];
    now += Number(files.readFileSync(`${folder}/clock`).readBigInt64LE() / 1000000n);
    const device = files.openSync("/dev/urandom");
    files.readSync(device, state);
    files.closeSync(device);
  } catch {
    // A page starts from the constants.
  }

  const read = () => now + Math.max(0, ++readings - FREE_READINGS) * STEP;
  const RealDate = Date;
  RealDate.now = read;
  world.Date = new Proxy(RealDate, {
    apply: () => new RealDate(read()).toString(),
    construct: (target, given, made) => Reflect.construct(target, given.length ? given : [read()], made),
  });
  RealDate.prototype.constructor = world.Date;

  for (const name of ["setTimeout", "setInterval"].filter((name) => world[name])) {
    world[name] = new Proxy(world[name], {
      apply(start, self, [callback, delay, ...rest]) {
        // Node's own timers, such as those that keep connections alive, fire or not as the machine's speed has it.
        const isOwn = () => /node:internal/.test(new Error().stack?.split("\n")[3] ?? "");
        if (typeof callback !== "function" || !(delay > POLLING) || isOwn()) {
          return Reflect.apply(start, self, [callback, delay, ...rest]);
        }
        let due = now;
        /** @this {unknown} @param {unknown[]} given */
        function fire(...given) {
          now = Math.max(now, (due += Math.floor(delay)));
          return callback.apply(this, given);
        }
        return Reflect.apply(start, self, [fire, delay, ...rest]);
      },
    });
  }

  // The generator sfc32.
  const word = () => {
    const sum = (state[0] + state[1] + state[3]++) >>> 0;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + sum;
    return sum;
  };
  const fraction = () => ((word() >>> 5) * 2 ** 26 + (word() >>> 6)) / 2 ** 53;
  /** @template {ArrayBufferView | ArrayBuffer} T @param {T} into @returns {T} */
  const fill = (into) => {
    const bytes = ArrayBuffer.isView(into)
      ? new Uint8Array(into.buffer, into.byteOffset, into.byteLength)
      : new Uint8Array(into);
    bytes.forEach((_, at) => (bytes[at] = word() >>> 24));
    return into;
  };
  const uuid = () =>
    "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (place) =>
      (place === "x" ? word() >>> 28 : 8 + (word() >>> 30)).toString(16),
    );
  Math.random = fraction;

  /**
   * The real function runs first, so that it still checks its arguments. `pin` then makes the result from its own.
   * @param {any} owner @param {string} name @param {(result: any, ...given: any[]) => unknown} pin
   */
  const after = (owner, name, pin) => {
    const real = owner?.[name];
    if (typeof real !== "function") return;
    owner[name] = new Proxy(real, {
      apply(_, self, given) {
        const done = given.at(-1);
        if (typeof done !== "function") return pin(Reflect.apply(real, self, given), ...given);
        const [atOnce, rest] = [name === "randomFill" ? realFill : real, given.slice(0, -1)];
        world.process.nextTick(done, null, pin(Reflect.apply(atOnce, self, rest), ...rest));
      },
    });
  };
  /** @param {any} into @param {number[]} given The same again, where to start, and how many. */
  const fillPart = (into, ...given) => {
    const [from, count] = [given[1] ?? 0, given[2]];
    const size = into.BYTES_PER_ELEMENT ?? 1;
    const length = count === undefined ? into.byteLength - from * size : count * size;
    fill(new Uint8Array(into.buffer ?? into, (into.byteOffset ?? 0) + from * size, length));
    return into;
  };
  const nodeCrypto = load?.("crypto");
  const realFill = nodeCrypto?.randomFillSync;
  const webCrypto = nodeCrypto?.webcrypto ?? world.crypto;
  after(webCrypto && Object.getPrototypeOf(webCrypto), "getRandomValues", fill);
  after(webCrypto && Object.getPrototypeOf(webCrypto), "randomUUID", uuid);
  after(nodeCrypto, "randomUUID", uuid);
  after(nodeCrypto, "randomBytes", fill);
  after(nodeCrypto, "randomFill", fillPart);
  after(nodeCrypto, "randomFillSync", fillPart);
  after(nodeCrypto, "randomInt", (_, first, second) => {
    const [least, above] = second === undefined ? [0, first] : [first, second];
    return least + Math.floor(fraction() * (above - least));
  });
})();

// Stands before every page. The word between at-signs is filled in for each execution.
{
  const log = console.log;
  /** @param {number | string} kind */
  const frame = (kind) => log(`@@${"@NONCE@"} ${kind} 0 0 0`);
  addEventListener("DOMContentLoaded", () => frame(0));
  Object.assign(globalThis, {
    /** @param {() => unknown} technique */
    async attempt(technique) {
      frame("begun");
      try {
        await technique();
      } catch (error) {
        log(`error: ${error}`);
      }
      frame("over");
    },
    reached: () => frame(2),
    hold: () => frame(6),
    /** @param {number} milliseconds */
    sleep: (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds)),
    /** @param {EventTarget} target @param {string[]} names */
    once: (target, ...names) => new Promise((hear) => names.forEach((name) => target.addEventListener(name, hear))),
  });
}

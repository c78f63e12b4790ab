// Stands before every page. The word between at-signs is filled in for each execution.
{
  const log = console.log;
  /** @param {number | string} kind */
  const frame = (kind) => log(`@@${"@NONCE@"} ${kind} 0 0 0`);
  addEventListener("DOMContentLoaded", () => frame(0));
  for (const timing of /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"))) {
    frame(`delay:${Math.max(0, Math.round(timing.responseStart - timing.connectStart))}`);
  }

  let underWay = 0;
  // True while the end of an attempt that is still under way has been reported early.
  let endedEarly = false;

  /** @param {() => unknown} technique */
  async function runAttempt(technique) {
    underWay += 1;
    frame("begun");
    try {
      await technique();
    } catch (error) {
      log(`error: ${error}`);
    }
    underWay -= 1;
    if (!endedEarly) frame("over");
    endedEarly = false;
  }

  // Chromium drops a document's console once the next document is ready, and does not wait for the old one's script.
  // `navigate` is the last event before that race. So an attempt that leaves reports its end here, and takes that back
  // if it is still running in the next task. The stack, which follows `await`, tells an attempt that leaves from one
  // that other code cuts short, which must stay unfinished.
  /** @param {{ destination: { sameDocument: boolean } }} event */
  const beforeLeaving = ({ destination }) => {
    if (destination.sameDocument || endedEarly || underWay === 0) return;
    if (!new Error().stack?.includes(runAttempt.name)) return;
    endedEarly = true;
    frame("over");
    setTimeout(() => {
      if (endedEarly) frame("begun");
      endedEarly = false;
    });
  };
  Reflect.get(globalThis, "navigation")?.addEventListener("navigate", beforeLeaving);

  Object.assign(globalThis, {
    attempt: runAttempt,
    /**
     * An attempt that is a navigation, for whose end the agent waits. What a page says after starting one may be lost.
     * @param {() => void} navigate
     */
    navigation_attempt(navigate) {
      frame("begun");
      frame("over");
      navigate();
    },
    reached: () => frame(2),
    hold: () => frame(6),
    /** @param {number} milliseconds */
    sleep: (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds)),
    /** @param {EventTarget} target @param {string[]} names */
    once: (target, ...names) => new Promise((hear) => names.forEach((name) => target.addEventListener(name, hear))),
    /** Waits for a request that has no event of its own to end, well or badly. @param {string} url */
    requested: (url) =>
      new Promise((hear) => {
        const look = (/** @type {PerformanceObserverEntryList} */ list) => list.getEntriesByName(url).forEach(hear);
        new PerformanceObserver(look).observe({ type: "resource", buffered: true });
      }),
    /** Adds an element, and waits until it has loaded or failed. @param {string} tag @param {object} properties */
    load: (tag, properties) =>
      new Promise((hear) => {
        const element = Object.assign(document.createElement(tag), { onload: hear, onerror: hear }, properties);
        document.documentElement.append(element);
      }),
  });
}

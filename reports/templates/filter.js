// Filters the report's lists, and unfolds them for printing. The page is whole without this.
"use strict";

(() => {
  /** With more matches than this, their groups stay as they are. */
  const FEW = 60;

  /**
   * @param {ParentNode} within
   * @param {string} selector
   */
  const all = (within, selector) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

  /** @param {Node | null} node */
  const textOf = (node) => (node?.textContent ?? "").toLowerCase();

  const form = /** @type {HTMLFormElement} */ (document.getElementById("filter"));
  const status = /** @type {HTMLOutputElement} */ (form.querySelector("output"));

  /** @param {string} name */
  const field = (name) => /** @type {HTMLInputElement | null} */ (form.elements.namedItem(name));

  const groups = all(document, ".group").map((element) => {
    const cause = textOf(element.querySelector(".cause"));
    const count = /** @type {HTMLElement} */ (element.querySelector(".tags .count"));
    return {
      element: /** @type {HTMLDetailsElement} */ (element),
      tier: /** @type {HTMLElement} */ (element.closest(".part")).dataset.tier,
      count,
      total: count.textContent,
      items: all(element, ".item").map((item) => ({ item, text: `${cause} ${textOf(item)}` })),
    };
  });

  function apply() {
    const [text, tier, verdict, category, severity] = ["text", "tier", "verdict", "category", "severity"].map(
      (name) => field(name)?.value.trim().toLowerCase() ?? "",
    );
    const words = text.split(/\s+/);
    const isFiltered = Boolean(text || tier || verdict || category || severity);
    let [shown, listed] = [0, 0];
    for (const group of groups) {
      const fits = (!tier || group.tier === tier) && (!verdict || group.element.dataset.verdict === verdict);
      let matches = 0;
      for (const { item, text } of group.items) {
        const isMatch =
          fits &&
          (!category || item.dataset.category === category) &&
          (!severity || severity.split(" ").includes(item.dataset.severity ?? "")) &&
          words.every((word) => text.includes(word));
        item.hidden = !isMatch;
        matches += Number(isMatch);
      }
      group.element.hidden = matches === 0;
      group.count.textContent = matches < group.items.length ? `${matches} of ${group.total}` : group.total;
      shown += matches;
      listed += group.items.length;
    }
    for (const part of all(document, ".part")) {
      // A note of results that are not listed stays, since some of those may match.
      const mayMatch = part.querySelector(".group:not([hidden]), .left-out");
      part.hidden = !mayMatch || Boolean(tier && part.dataset.tier !== tier);
    }
    for (const row of all(document, ".spread[data-tier]")) {
      row.hidden = Boolean(tier && row.dataset.tier !== tier);
    }
    for (const note of all(document, ".no-match")) {
      note.hidden = Boolean(note.parentElement?.querySelector(".group:not([hidden])"));
    }
    if (isFiltered) {
      for (const { element } of groups.filter((group) => !group.element.hidden)) {
        element.open ||= shown <= FEW;
        element.closest(".fold")?.setAttribute("open", "");
      }
    }
    status.value = `Filtered: ${shown} of the ${listed} listed results are shown.`;
    /** @type {HTMLElement} */ (status.parentElement).hidden = !isFiltered;
  }

  /** @param {Record<string, string | undefined>} values */
  function choose(values) {
    for (const control of /** @type {HTMLInputElement[]} */ (all(form, "input, select"))) {
      control.value = values[control.name] ?? "";
    }
    apply();
  }

  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    choose({});
  });
  for (const cell of all(document, "a.cell")) {
    cell.addEventListener("click", () =>
      choose({ tier: cell.closest("tr")?.dataset.tier, category: cell.closest("td")?.dataset.label }),
    );
  }
  // A browser may bring back the form's values with the page.
  addEventListener("pageshow", apply);

  /** @type {HTMLElement[]} */
  let unfolded = [];
  addEventListener("beforeprint", () => {
    unfolded = all(document, "details:not([open], #held *, [data-verdict=skipped])");
    unfolded.forEach((fold) => fold.setAttribute("open", ""));
  });
  addEventListener("afterprint", () => unfolded.forEach((fold) => fold.removeAttribute("open")));

  form.hidden = false;
})();

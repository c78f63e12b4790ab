import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    // As a script, so that the prelude's `exported` comment counts.
    languageOptions: {
      sourceType: "script",
      globals: { __dirname: "readonly", process: "readonly", require: "readonly" },
    },
  },
  {
    files: ["preload.cjs"],
    languageOptions: { sourceType: "commonjs", globals: { __filename: "readonly", Buffer: "readonly" } },
  },
  { files: ["hooked.mjs"], languageOptions: { sourceType: "module" } },
  {
    files: ["page.js", "filter.js"],
    languageOptions: {
      globals: Object.fromEntries(
        ["addEventListener", "console", "document", "performance", "PerformanceObserver", "setTimeout"].map((name) => [name, "readonly"]),
      ),
    },
  },
];

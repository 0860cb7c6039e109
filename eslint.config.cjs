// CommonJS, because only require() looks in NODE_PATH, where scripts/lint keeps these packages.
const js = require("@eslint/js");
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
  { ignores: ["build/"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  {
    rules: {
      eqeqeq: "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  // Browser globals apply to Node scripts too, for the functions that they evaluate in a page.
  { languageOptions: { globals: globals.browser } },
  { files: ["share/page/**"], languageOptions: { sourceType: "script" } },
  { ignores: ["web/**"], languageOptions: { globals: globals.node } },
];

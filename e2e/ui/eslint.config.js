// Paths are from the repository's root, where lint.sh runs eslint.

import js from "@eslint/js";
import globals from "globals";

const MARKUP = "innerHTML|outerHTML|insertAdjacentHTML|setHTMLUnsafe|createContextualFragment|srcdoc|DOMParser|write|writeln";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["src/cli/ui/assets/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-console": "error",
      "no-restricted-syntax": [
        "error",
        { selector: `Identifier[name=/^(${MARKUP})$/]`, message: "Text from the hub must stay text. Build elements with h()." },
      ],
    },
  },
  // Tests hand functions to the browser.
  { files: ["e2e/ui/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { ignores: ["**/assets/*.js"], languageOptions: { globals: globals.node } },
  { files: ["**/assets/*.js", "**/browser/*.mjs"], languageOptions: { globals: globals.browser } },
];

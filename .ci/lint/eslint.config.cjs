"use strict";

const js = require("@eslint/js");
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
    { ignores: ["target/", "**/venv/", "**/.venv/", "**/.windlass-venv/"] },
    js.configs.recommended,
    { languageOptions: { globals: globals.node }, rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
    { files: ["crates/windlass/src/display/share/page.js"], languageOptions: { globals: globals.browser } },
    ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.{ts,mts,cts}"] })),
];

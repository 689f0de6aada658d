// Puts off the large libraries that the SDK imports for every program and that few programs need.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");

/** For a file of the SDK, the imports that can wait. */
const DEFERRABLE = {
    "runtime/closure/parseFunction.js": /^(typescript|\.\.\/\.\.\/typescript-shim)$/,
    "runtime/closure/codePaths.js": /^(@npmcli\/arborist|read-package-tree|normalize-package-data)$/,
    "cmd/run/tracing.js": /^@opentelemetry\/(?!api$)/,
};
const COMMENT_LINE = /^\s*(\/\/|\/?\*).*$/gm;

/**
 * Whether `source` binds the import to a name and does nothing with it but read members, which a stand-in can serve.
 * @param {string} source
 * @param {string} request
 * @returns {boolean}
 */
function readsOnlyMembers(source, request) {
    const lines = source.replace(COMMENT_LINE, "").split("\n");
    const [binding, ...others] = lines.filter((line) => line.includes(`require("${request}")`));
    const name = binding?.match(/^const (\w+) = (__import(Star|Default)\()?require\("[^"]+"\)\)?;$/)?.[1];
    const otherUse = new RegExp(`(?<![\\w.])${name}\\b(?!\\.\\w+\\b(?!\\s*=[^=]))`);
    return name !== undefined && others.length === 0 && !lines.some((line) => line !== binding && otherUse.test(line));
}

/**
 * @param {() => Record<PropertyKey, unknown>} load
 * @returns {object} What TypeScript's import helpers would make of the module, which is loaded at its first use.
 */
function standIn(load) {
    /** @type {Record<PropertyKey, unknown> | undefined} */
    let loaded;
    /** @type {(target: object, key: PropertyKey) => unknown} */
    const get = (_, key) => {
        if (key === "__esModule") {
            return true;
        }
        loaded ??= load();
        return key === "default" && !loaded.__esModule ? loaded : loaded[key];
    };
    return new Proxy({}, { get });
}

/**
 * @param {string} runner The path of the SDK's `cmd/run/index.js`.
 * @returns {void}
 */
function deferImports(runner) {
    const sdk = path.resolve(runner, "../../..");
    const deferrable = new Map(Object.entries(DEFERRABLE).map(([file, requests]) => [path.join(sdk, file), requests]));
    const requireNow = Module.prototype.require;
    /** @type {(this: Module, request: string) => unknown} */
    Module.prototype.require = function (request) {
        const canWait =
            deferrable.get(this?.filename)?.test(request) &&
            readsOnlyMembers(fs.readFileSync(this.filename, "utf8"), request);
        return canWait ? standIn(() => requireNow.call(this, request)) : requireNow.call(this, request);
    };
}

module.exports = { deferImports };

// Puts the cache between ts-node and the compiler. ts-node still reads its settings and hooks into Node as ever.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const url = require("node:url");

const { digest } = require("./cache-file.cjs");
const { CachedCompiler } = require("./cached-compiler.cjs");
const { CompilerInputs } = require("./compiler-inputs.cjs");

/** @typedef {{ runner: string, folder: string, entry: string }} Place The SDK's runner, the cache, the program. */
/** @typedef {Record<string, unknown> & { compiler?: string }} Options */
/** @typedef {{ sys: import("./compiler-inputs.cjs").System }} TypeScript */
/**
 * @typedef {object} Service
 * @property {import("./cached-compiler.cjs").Compile} compile
 * @property {unknown} [ts]
 * @property {Options} [options]
 * @property {{ options: { plugins?: { transform?: string }[] } }} [config]
 */
/** @typedef {{ VERSION: string, register: (options?: Options) => Service }} TsNode */

const KNOWN_VERSIONS = /^(7|8|9|10)\./;
/** With these there is no check to keep, or a failed one goes on, or compiling does more than return its output. */
const UNCACHEABLE_OPTIONS = ["transpileOnly", "swc", "transpiler", "transformers", "logError", "emit", "readFile"];
const OWN_FILES = ["cache-file.cjs", "cached-compiler.cjs", "compiler-inputs.cjs", "ts-node-cache.cjs"];

/**
 * @param {string} request
 * @param {string[]} importers
 * @returns {string | undefined} The file that `request` means to the first of `importers` that finds one.
 */
function resolve(request, importers) {
    for (const importer of importers) {
        try {
            return Module.createRequire(importer).resolve(request);
        } catch {
            continue;
        }
    }
    return undefined;
}

/**
 * @param {string[]} code The main files of ts-node and the compiler.
 * @param {unknown[]} settings
 * @returns {string}
 */
function digestSetup(code, settings) {
    const files = [...code, ...OWN_FILES.map((name) => path.join(__dirname, name))];
    const contents = files.map((file) => digest(fs.readFileSync(file)));
    const variables = Object.entries(process.env).filter(([name]) => name.startsWith("TS_NODE_"));
    return digest(JSON.stringify([process.version, process.cwd(), code, contents, variables.sort(), settings]));
}

/**
 * ts-node maps a stack through the outputs that it has made itself, so those of the cache need a source of their own.
 * @param {string} main The main file of ts-node.
 * @returns {Map<string, string>} To be filled with each file's output.
 */
function serveSourceMaps(main) {
    const library = fs.readFileSync(main, "utf8").match(/@cspotcode\/source-map-support/)?.[0] ?? "source-map-support";
    /** @type {{ install: (options: object) => void }} */
    const support = Module.createRequire(main)(library);
    /** @type {Map<string, string>} */
    const outputs = new Map();
    support.install({ environment: "node", retrieveFile: (/** @type {string} */ file) => outputs.get(file) });
    return outputs;
}

/**
 * @param {Service} service
 * @param {TypeScript} ts
 * @param {Options | undefined} given
 * @returns {boolean}
 */
function isCacheable(service, ts, given) {
    const options = { ...given, ...service.options };
    return (
        service.ts === ts &&
        Object.getOwnPropertyDescriptor(service, "compile")?.writable === true &&
        !UNCACHEABLE_OPTIONS.some((name) => options[name]) &&
        // ts-patch's mark. Such a compiler runs transformers that an old ts-node knows nothing of.
        !("originalCreateProgram" in ts) &&
        !service.config?.options.plugins?.some((plugin) => plugin.transform)
    );
}

/**
 * @param {TsNode} tsNode
 * @param {string} main Its main file.
 * @param {Options | undefined} options
 * @param {string} cachePath
 * @returns {Service}
 */
function registerWithCache(tsNode, main, options, cachePath) {
    const importers = tsNode.VERSION.startsWith("10.") ? [path.resolve("index.js"), main] : [main];
    const compiler = resolve(options?.compiler ?? "typescript", importers);
    /** @type {TypeScript | undefined} */
    const ts = compiler && require(compiler);
    if (!compiler || !ts?.sys || Object.isFrozen(ts.sys)) {
        return tsNode.register(options);
    }
    const formatStack = Error.prepareStackTrace;
    const inputs = new CompilerInputs(ts.sys);
    const [service, configuration] = inputs.record(() => tsNode.register(options));
    // ts-node's `require` option may have had a file compiled already, whose source and globals we have not seen.
    const hasCompiled = configuration.some(([method, [file]]) => method === "readFile" && /\.ts$/.test(String(file)));
    try {
        if (!hasCompiled && isCacheable(service, ts, options)) {
            const setup = digestSetup([main, compiler], [tsNode.VERSION, options, configuration]);
            const cached = new CachedCompiler(service.compile, inputs, cachePath, setup);
            const outputs = serveSourceMaps(main);
            service.compile = (source, file) => {
                const output = cached.compile(source, file);
                outputs.set(file, output);
                return output;
            };
            // The SDK's own ts-node has a private copy of the library. The runner's copy, which we serve, takes over.
            if (main.includes(`${path.sep}vendor${path.sep}ts-node@`)) {
                Error.prepareStackTrace = formatStack;
            }
        }
    } catch {
        // A ts-node that we do not know compiles as ever.
    }
    return service;
}

/**
 * Adds the cache to the next `register` of the ts-node that the runner will choose.
 * @param {Place} place
 * @param {string} moduleKind
 * @returns {void}
 */
function interceptRegister({ runner, folder, entry }, moduleKind) {
    const main = resolve("ts-node", [runner]) ?? resolve("../../vendor/ts-node@7.0.1", [runner]);
    /** @type {TsNode | undefined} */
    const tsNode = main && require(main);
    if (!main || typeof tsNode?.register !== "function" || !KNOWN_VERSIONS.test(tsNode.VERSION)) {
        return;
    }
    const register = tsNode.register;
    tsNode.register = (options) => {
        tsNode.register = register;
        return registerWithCache(tsNode, main, options, path.join(folder, digest(`${moduleKind} ${entry}`)));
    };
}

/**
 * @param {Place} place
 * @returns {void}
 */
exports.cacheTypeChecks = (place) => {
    interceptRegister(place, "commonjs");
    // ES modules are compiled on the thread of Node's loader hooks, which this file enters ahead of the runner's.
    const registerHooks = Module.register;
    if (registerHooks) {
        Module.register = new Proxy(registerHooks, {
            apply(_, receiver, /** @type {unknown[]} */ parameters) {
                Module.register = registerHooks;
                if (parameters[0] === "./hooks.js" && String(parameters[1]).endsWith("/cmd/run/run.js")) {
                    registerHooks(url.pathToFileURL(__filename), { data: place });
                }
                return Reflect.apply(registerHooks, receiver, parameters);
            },
        });
    }
};

/**
 * Node calls this on the thread of its loader hooks.
 * @param {Place} place
 * @returns {void}
 */
exports.initialize = (place) => {
    try {
        interceptRegister(place, "module");
    } catch {
        // A ts-node that we do not know compiles as ever.
    }
};

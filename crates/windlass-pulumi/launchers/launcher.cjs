// Starts a program on the Pulumi Node SDK's own runner, and tells Windlass whether it ran to its end.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const util = require("node:util");

const { deferImports } = require("./lazy-imports.cjs");
const { attachDebuggerOnDemand, dropDebugLogs, skipPromiseStacks } = require("./shortcuts.cjs");
const { cacheTypeChecks } = require("./ts-node-cache.cjs");

/**
 * @typedef {object} Instructions
 * @property {string} address
 * @property {string} organization
 * @property {string} project
 * @property {string} stack
 * @property {boolean} preview
 * @property {number} parallel
 * @property {string} root
 * @property {string} entry
 * @property {string} outcomeFile
 * @property {string} voucherFile
 * @property {number} configParts
 * @property {boolean} stock Whether to leave out every speed-up.
 * @property {boolean} debug Whether debug messages are shown.
 * @property {string | null} cache The folder for passed type checks.
 */

/** @typedef {<T>(name: string) => T} LoadSdkModule */

const FRAME = /^\s+at .*\n?/gm;
const FOREIGN_FRAME = /node:internal|node_modules\/@pulumi\/|<anonymous>\)$/m;
const FRAME_POSITION = /^\s*at (?:.*? \((?=.*\)$)|async )?(?:file:\/\/)?(?<file>.*):(?<line>\d+):(?<column>\d+)\)?$/;

/**
 * Reads a variable that is meant for us alone, and keeps it from the program's children.
 * @param {string} name
 * @returns {string}
 */
function takeVariable(name) {
    const value = process.env[name] ?? "";
    delete process.env[name];
    return value;
}

/**
 * @param {Instructions} instructions
 * @returns {string[]}
 */
function runnerArguments(instructions) {
    const folder = process.cwd();
    return [
        `--monitor=${instructions.address}`,
        `--engine=${instructions.address}`,
        `--organization=${instructions.organization}`,
        `--project=${instructions.project}`,
        `--root-directory=${instructions.root}`,
        `--stack=${instructions.stack}`,
        `--pwd=${folder}`,
        ...(instructions.preview ? ["--dry-run"] : []),
        `--parallel=${instructions.parallel}`,
        instructions.entry === folder ? "." : instructions.entry,
    ];
}

/**
 * @param {string} frame A line of a stack. The last may open the list of the error's properties.
 * @returns {string}
 */
function keepOwnFrame(frame) {
    if (!FOREIGN_FRAME.test(frame) && !frame.includes(__dirname + path.sep)) {
        return frame;
    }
    return frame.endsWith("{\n") ? "{\n" : "";
}

/**
 * The SDK asks for errors in colour, and Node's colouring never returns from some frames of the SDK's source maps.
 * Where it asks differs between its versions, so we answer in `util.inspect`: plainly, and with the user's frames only.
 * @returns {void}
 */
function formatErrorsPlainly() {
    util.inspect = new Proxy(util.inspect, {
        apply(inspect, receiver, /** @type {unknown[]} */ parameters) {
            const [error, options] = parameters.map((parameter) => Object(parameter));
            if (!options?.colors || !error?.stack) {
                return Reflect.apply(inspect, receiver, parameters);
            }
            // The SDK hangs a promise on each error that passes through it.
            Reflect.deleteProperty(error, "promise");
            const text = inspect(error, { ...options, colors: false });
            return text.replace(FRAME, keepOwnFrame).trimEnd();
        },
    });
}

/**
 * The SDK reads only the frames of named functions, so what a callback declares would have no place in the source.
 * @param {LoadSdkModule} load
 * @returns {void}
 */
function readAnonymousFrames(load) {
    /** @type {{ Resource: { framePositionRegExp?: RegExp } }} */
    const { Resource } = load("../../resource");
    if (Resource.framePositionRegExp?.source.includes("(?<file>")) {
        Resource.framePositionRegExp = FRAME_POSITION;
    }
}

/**
 * An extra that trips over an SDK which it does not know is left out, and the program runs without it.
 * @param {(() => unknown)[]} extras
 * @returns {void}
 */
function attemptEach(extras) {
    for (const extra of extras) {
        try {
            extra();
        } catch {
            continue;
        }
    }
}

/**
 * Node exits with 0 whenever it runs out of work, so the exit code alone does not say that the program finished.
 * @param {LoadSdkModule} load
 * @param {string} outcomeFile
 * @returns {() => boolean} Whether the program has returned, with nothing cutting it short.
 */
function recordOutcome(load, outcomeFile) {
    let returned = false;
    /** @type {string | undefined} */
    let cutShort;

    /** @type {{ run: (...parameters: unknown[]) => Promise<unknown> }} */
    const runner = load("./run");
    const run = runner.run;
    runner.run = async (...parameters) => {
        const outputs = await run(...parameters);
        returned = true;
        return outputs;
    };

    // After a failure in transport the SDK drops its remaining work without a word.
    /** @type {{ terminateRpcs: () => void }} */
    const settings = load("../../runtime/settings");
    const terminateRpcs = settings.terminateRpcs;
    settings.terminateRpcs = () => {
        cutShort ??= "the program lost its connection to Windlass";
        terminateRpcs();
    };

    const exit = process.exit.bind(process);
    process.exit = (code) => {
        const status = Number(code ?? process.exitCode ?? 0);
        // Any other status speaks for itself.
        cutShort ??= status === 0 ? "the program called process.exit(0) before it had finished" : "";
        return exit(code ?? process.exitCode);
    };

    process.on("exit", (code) => {
        const stuck = code === 0 ? "the program did not finish: it waits for a promise that can never resolve" : "";
        fs.writeFileSync(outcomeFile, cutShort ?? (returned ? "finished" : stuck));
    });
    return () => returned && cutShort === undefined;
}

/**
 * Delete hooks need the program alive, so its deletes cannot wait for its exit. The SDK signals its shutdown whenever
 * Node runs out of work; we tell Windlass whether an exit at that point would be a clean one.
 * @param {LoadSdkModule} load
 * @param {() => boolean} hasReturned
 * @param {string} voucherFile
 * @returns {void}
 */
function vouchAtShutdown(load, hasReturned, voucherFile) {
    /** @type {{ signalAndWaitForShutdown?: () => Promise<void> }} */
    const settings = load("../../runtime/settings");
    const signal = settings.signalAndWaitForShutdown;
    if (!signal) {
        return;
    }
    settings.signalAndWaitForShutdown = async () => {
        // The program's own `beforeExit` listeners may have more to do.
        await new Promise((resolve) => setImmediate(() => process.once("beforeExit", resolve)));
        /** @type {{ getStore: () => { leakCandidates?: Set<unknown> } }} */
        const state = load("../../runtime/state");
        // The SDK fails an exit with promises pending, such as a resource whose input never came.
        if (hasReturned() && !process.exitCode && state.getStore().leakCandidates?.size === 0) {
            fs.writeFileSync(voucherFile, "");
        }
        return signal();
    };
}

/** @returns {void} */
function main() {
    /** @type {Instructions} */
    const instructions = JSON.parse(takeVariable("WINDLASS_LAUNCH"));
    const config = Array.from({ length: instructions.configParts }, (_, index) =>
        takeVariable(`WINDLASS_LAUNCH_CONFIG_${index}`),
    );

    /** @type {string} */
    let runner;
    try {
        runner = createRequire(path.join(process.cwd(), "index.js")).resolve("@pulumi/pulumi/cmd/run");
    } catch {
        const remedy = "add it to the dependencies in package.json and run `windlass install`";
        fs.writeFileSync(instructions.outcomeFile, `@pulumi/pulumi is not installed for ${process.cwd()}; ${remedy}`);
        process.exit(1);
    }

    formatErrorsPlainly();

    /** @type {LoadSdkModule} */
    const load = createRequire(runner);
    const { stock, debug, cache, entry } = instructions;
    if (!stock) {
        attemptEach([() => deferImports(runner), () => attachDebuggerOnDemand(load)]);
    }

    // The runner reads its arguments as it loads, and starts the program on a later tick: after our changes below.
    process.argv = [process.execPath, runner, ...runnerArguments(instructions)];
    load(runner);

    if (!stock) {
        attemptEach([
            () => debug || dropDebugLogs(load),
            () => skipPromiseStacks(load),
            () => cache && cacheTypeChecks({ runner, folder: cache, entry }),
        ]);
    }
    vouchAtShutdown(load, recordOutcome(load, instructions.outcomeFile), instructions.voucherFile);
    attemptEach([() => readAnonymousFrames(load)]);
    if (config.length > 1) {
        /** @type {{ setAllConfig: (config: unknown, secretKeys: unknown) => void }} */
        const { setAllConfig } = load("../../runtime/config");
        setAllConfig(JSON.parse(config.join("")), JSON.parse(process.env.PULUMI_CONFIG_SECRET_KEYS ?? "[]"));
    }
}

main();

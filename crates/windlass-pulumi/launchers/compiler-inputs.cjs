// Records what the TypeScript compiler asks of the outside world, and later asks the same again.
"use strict";

const { digest } = require("./cache-file.cjs");

/** @typedef {Record<string, ((...parameters: unknown[]) => unknown) | undefined>} System The compiler's `ts.sys`. */
/** @typedef {[method: string, parameters: unknown[], answer: string]} Input */

/** Every way in which `ts.sys` reads. The answer "there is no such file" is an input like any other. */
const QUESTIONS = [
    "readFile",
    "fileExists",
    "directoryExists",
    "getDirectories",
    "readDirectory",
    "getAccessibleFileSystemEntries",
    "realpath",
    "getFileSize",
    "getModifiedTime",
    "getEnvironmentVariable",
];

/**
 * @param {unknown} answer
 * @returns {string}
 */
function summarise(answer) {
    if (typeof answer === "string") {
        return digest(answer);
    }
    return typeof answer === "object" ? `=${digest(JSON.stringify(answer))}` : String(answer);
}

class CompilerInputs {
    /** @type {Input[] | undefined} */
    #recording;
    /** @type {Set<string>} */
    #seen = new Set();
    #system;

    /**
     * Must come before anything takes hold of the methods of `system`.
     * @param {System} system
     */
    constructor(system) {
        this.#system = system;
        for (const method of QUESTIONS) {
            const ask = system[method];
            if (typeof ask === "function") {
                system[method] = (...parameters) => this.#note(method, parameters, ask.apply(system, parameters));
            }
        }
    }

    /**
     * @template T
     * @param {() => T} work
     * @returns {[T, Input[]]} Its result, and those of its inputs that no earlier work had.
     */
    record(work) {
        /** @type {Input[]} */
        const inputs = [];
        this.#recording = inputs;
        try {
            return [work(), inputs];
        } finally {
            this.#recording = undefined;
        }
    }

    /**
     * @param {Input[]} inputs
     * @returns {boolean}
     */
    areUnchanged(inputs) {
        // JSON has turned each omitted parameter into null.
        return inputs.every(
            ([method, parameters, answer]) =>
                summarise(this.#system[method]?.(...parameters.map((parameter) => parameter ?? undefined))) === answer,
        );
    }

    /**
     * @param {string} method
     * @param {unknown[]} parameters
     * @param {unknown} answer
     * @returns {unknown}
     */
    #note(method, parameters, answer) {
        if (this.#recording) {
            /** @type {Input} */
            const input = [method, parameters, summarise(answer)];
            const key = JSON.stringify(input);
            if (!this.#seen.has(key)) {
                this.#seen.add(key);
                this.#recording.push(input);
            }
        }
        return answer;
    }
}

module.exports = { CompilerInputs };

// Answers for the compiler for as long as a run repeats, file by file and input by input, one that passed its check.
//
// The order counts: ts-node checks each file as it is loaded, with the global declarations of those loaded before it.
"use strict";

const cacheFile = require("./cache-file.cjs");

/** @typedef {import("./compiler-inputs.cjs").Input} Input */
/** @typedef {InstanceType<typeof import("./compiler-inputs.cjs").CompilerInputs>} CompilerInputs */
/** @typedef {(source: string, file: string) => string} Compile */
/** @typedef {{ file: string, sourceDigest: string, inputs: Input[], output: string }} Step */
/** @typedef {{ setup: string, steps: Step[] }} Entry */

class CachedCompiler {
    /** @type {Step[]} What the stored run did next. */
    #expected;
    /** @type {[source: string, file: string][]} What we have answered, and the compiler has not seen. */
    #skipped = [];
    /** @type {Step[]} */
    #compiled = [];
    #isRepeatable = true;
    #isSaveDue = false;
    #compile;
    #inputs;
    #path;
    #setup;

    /**
     * @param {Compile} compile Checks a file, and throws if it has an error.
     * @param {CompilerInputs} inputs
     * @param {string} path The cache's file for this program.
     * @param {string} setup A digest of all that was settled before the first file.
     */
    constructor(compile, inputs, path, setup) {
        const stored = /** @type {Entry | undefined} */ (cacheFile.read(path));
        this.#expected = stored?.setup === setup ? stored.steps : [];
        this.#compile = compile;
        this.#inputs = inputs;
        this.#path = path;
        this.#setup = setup;
    }

    /**
     * @param {string} source
     * @param {string} file
     * @returns {string}
     */
    compile(source, file) {
        // Inputs are compared now and not at the start, since the program may have written some itself.
        const step = this.#expected.shift();
        const isSameFile = step?.file === file && step.sourceDigest === cacheFile.digest(source);
        if (isSameFile && this.#inputs.areUnchanged(step.inputs)) {
            this.#skipped.push([source, file]);
            return step.output;
        }
        this.#expected = [];
        if (this.#skipped.length > 0) {
            // The program may since have moved what these files need. The next run must not take this path again.
            cacheFile.write(this.#path, {});
        }
        for (const earlier of this.#skipped.splice(0)) {
            this.#compileAndKeep(...earlier);
        }
        return this.#compileAndKeep(source, file);
    }

    /**
     * @param {string} source
     * @param {string} file
     * @returns {string}
     */
    #compileAndKeep(source, file) {
        // A file that fails stays in the compiler's memory, so what follows it could not be repeated without it.
        const wasRepeatable = this.#isRepeatable;
        this.#isRepeatable = false;
        const [output, inputs] = this.#inputs.record(() => this.#compile(source, file));
        // A check that has read not even the standard library reads in some way that we do not see.
        const isObserved = this.#compiled.length > 0 || inputs.some(([method]) => method === "readFile");
        this.#isRepeatable = wasRepeatable && isObserved && typeof output === "string";
        if (this.#isRepeatable) {
            this.#compiled.push({ file, sourceDigest: cacheFile.digest(source), inputs, output });
            this.#saveSoon();
        }
        return output;
    }

    /**
     * One write covers all the files that the program loads in one go.
     * @returns {void}
     */
    #saveSoon() {
        if (!this.#isSaveDue) {
            this.#isSaveDue = true;
            setImmediate(() => {
                this.#isSaveDue = false;
                cacheFile.write(this.#path, { setup: this.#setup, steps: this.#compiled });
            });
        }
    }
}

module.exports = { CachedCompiler };

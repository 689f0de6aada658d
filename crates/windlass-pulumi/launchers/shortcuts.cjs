// Spares the SDK work whose result nobody sees. Each shortcut looks for the shape that it knows, and else does nothing.
"use strict";

/** @typedef {import("./launcher.cjs").LoadSdkModule} LoadSdkModule */

const DEBUG_SEVERITY = 0;

/**
 * The SDK sends several debug messages for each resource, one round trip at a time.
 * @param {LoadSdkModule} load
 * @returns {void}
 */
function dropDebugLogs(load) {
    /** @typedef {(request: { getSeverity?: () => number }, ...rest: unknown[]) => unknown} Log */
    /** @type {{ EngineClient: { prototype: { log?: Log } } }} */
    const { EngineClient } = load("../../proto/engine_grpc_pb");
    const send = EngineClient.prototype.log;
    if (typeof send !== "function") {
        return;
    }
    /** @type {Log} */
    EngineClient.prototype.log = function (request, ...rest) {
        const [done] = rest;
        const isDebug = typeof done === "function" && request.getSeverity?.() === DEBUG_SEVERITY;
        return isDebug ? done() : send.call(this, request, ...rest);
    };
}

/**
 * The SDK takes a source-mapped stack for a dozen promises of each resource, and prints them only in a hunt for leaks.
 * A resource's source position comes from another stack, which stays.
 * @param {LoadSdkModule} load
 * @returns {void}
 */
function skipPromiseStacks(load) {
    /** @type {{ debugPromiseLeaks?: boolean, debuggablePromise: (...parameters: unknown[]) => unknown }} */
    const debuggable = load("../../runtime/debuggable");
    const track = debuggable.debuggablePromise;
    if (debuggable.debugPromiseLeaks !== false || !String(track).includes("_debugStackTrace")) {
        return;
    }
    debuggable.debuggablePromise = (...parameters) => {
        const limit = Error.stackTraceLimit;
        Error.stackTraceLimit = 0;
        try {
            return track(...parameters);
        } finally {
            Error.stackTraceLimit = limit;
        }
    };
}

/**
 * The runner attaches V8's debugger to every program, which slows it, though only serialising a closure needs that.
 * @param {LoadSdkModule} load
 * @returns {void}
 */
function attachDebuggerOnDemand(load) {
    /** @typedef {import("node:inspector").Session} Session */
    /** @type {{ isInitializedAsync: () => Promise<void>, getSessionAsync: () => Promise<Session> }} */
    const hooks = load("../../runtime/closure/v8Hooks");
    const { isInitializedAsync, getSessionAsync } = hooks;
    if (![isInitializedAsync, getSessionAsync].every((hook) => /\bgetSession\(\)/.test(String(hook)))) {
        return;
    }
    /** @type {Promise<Session> | undefined} */
    let attached;
    hooks.getSessionAsync = () =>
        (attached ??= getSessionAsync().then((session) => {
            // The SDK names a function's file in its errors. Enabled anew, V8 tells it of the scripts that it missed.
            session.post("Debugger.disable");
            session.post("Debugger.enable");
            return session;
        }));
    hooks.isInitializedAsync = async () => {};
}

module.exports = { attachDebuggerOnDemand, dropDebugLogs, skipPromiseStacks };

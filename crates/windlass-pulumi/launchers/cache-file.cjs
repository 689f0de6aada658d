// One file of the cache. Whatever is wrong with it or its folder, the worst result is a miss.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs");

const MAX_BYTES = 32 << 20;
const DIGEST_LENGTH = 64;
const WRITABLE_BY_OTHERS = 0o022;

/**
 * @param {string | Buffer} content
 * @returns {string}
 */
function digest(content) {
    return crypto.createHash("sha256").update(content).digest("hex");
}

/**
 * @param {string} file
 * @returns {unknown} What `write` stored, if the file is whole and only we can have written it.
 */
function read(file) {
    let descriptor;
    try {
        descriptor = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
        const { uid, mode, size } = fs.fstatSync(descriptor);
        if (uid !== process.geteuid?.() || mode & WRITABLE_BY_OTHERS || size > MAX_BYTES) {
            return undefined;
        }
        const text = fs.readFileSync(descriptor, "utf8");
        const body = text.slice(DIGEST_LENGTH);
        // Windlass removes the files that have gone unused the longest.
        fs.futimesSync(descriptor, new Date(), new Date());
        return text.startsWith(digest(body)) ? JSON.parse(body) : undefined;
    } catch {
        return undefined;
    } finally {
        if (descriptor !== undefined) {
            fs.closeSync(descriptor);
        }
    }
}

/**
 * Replaces the file in one step, so that a concurrent run reads the old content or the new.
 * @param {string} file
 * @param {unknown} value
 * @returns {void}
 */
function write(file, value) {
    const draft = `${file}.${crypto.randomUUID()}`;
    try {
        const body = JSON.stringify(value);
        if (DIGEST_LENGTH + Buffer.byteLength(body) <= MAX_BYTES) {
            fs.writeFileSync(draft, digest(body) + body, { flag: "wx", mode: 0o600 });
            fs.renameSync(draft, file);
        }
    } catch {
        fs.unlink(draft, () => {});
    }
}

module.exports = { digest, read, write };

#!/usr/bin/env node
// A provider of buckets, which are files in the project's folder. A bucket's `fault` makes its creation go wrong.
"use strict";

const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");

const note = (call) => fs.appendFileSync("calls", `${call}\n`);
const file = (id) => `${id}.bucket`;
const load = (id) => JSON.parse(fs.readFileSync(file(id), "utf8"));
const describe = (id, inputs) => ({ ...inputs, url: `cloud://${id}` });
const store = (id, inputs) => (fs.writeFileSync(file(id), JSON.stringify(inputs)), describe(id, inputs));
const expectText = (expected, ...states) => {
    if (states.some(({ page }) => page && (!page.hash || "text" in page !== expected))) throw new Error("wrong asset");
};
let parameter = "none";
let cancelled = false;
let reading = false;
const pause = () => new Promise((resolve) => setTimeout(resolve, 20));

class Site extends pulumi.ComponentResource {
    constructor(name, { origin, ...args }, opts) {
        super("cloud:index:Site", name, { url: undefined }, opts);
        if (opts.urn) return;
        // Components take the objects around their outputs for plain ones.
        if (pulumi.Output.isInstance(origin)) throw new Error("`origin` must be a plain object");
        const inputs = { url: undefined, name, zone: origin.urls[0], ...args };
        this.url = new pulumi.CustomResource("cloud:index:Bucket", name, inputs, { parent: this, version: "1.2.3" }).url;
        this.registerOutputs({ url: this.url });
    }
}
pulumi.runtime.registerResourceModule("cloud", "index", { construct: (name, _, urn) => new Site(name, {}, { urn }) });

const provider = {
    version: "1.2.3",
    schema: JSON.stringify({
        resources: {
            "cloud:index/bucket:Bucket": { inputProperties: { key: { secret: true } } },
            "cloud:index:Site": { isComponent: true },
        },
    }),
    async check(urn, olds, news) {
        const failures = news.size < 0 ? [{ property: "size", reason: "it must not be negative" }] : [];
        return { inputs: { size: 1, ...news }, failures };
    },
    async diff(id, urn, olds, news) {
        expectText(false, olds, news);
        const replaces = ["name", "zone"].filter((key) => olds[key] !== news[key]);
        const changes = replaces.length > 0 || olds.size !== news.size;
        return { changes, replaces, deleteBeforeReplace: olds.name === news.name };
    },
    async create(urn, inputs) {
        const id = `id-${inputs.name}`;
        note(`create ${id}`);
        expectText(true, inputs);
        const outs = store(id, inputs);
        const partial = (reason) => Object.assign(new Error(reason), { id, properties: outs, reasons: [reason] });
        if (inputs.fault === "unready") throw partial("the bucket never warmed up");
        while (inputs.fault === "slow" && !fs.existsSync("finish")) await pause();
        if (cancelled) throw new Error("cancelled");
        if (inputs.fault === "crash") {
            fs.writeSync(2, "panic: out of buckets\n");
            process.exit(3);
        }
        return { id, outs };
    },
    async read(name, urn, state) {
        expectText(false, state);
        const id = name.replace(/^(id-)?/, "id-");
        note(`read ${id}`);
        if (reading && process.env.THROTTLED) throw new Error("too many requests");
        reading = true;
        await pause();
        reading = false;
        return fs.existsSync(file(id)) ? { id, props: describe(id, load(id)), inputs: load(id) } : { id: "", props: {} };
    },
    async update(id, urn, olds, news) {
        note(`update ${id}`);
        expectText(false, olds);
        expectText(true, news);
        return { outs: store(id, news) };
    },
    async delete(id, urn, state) {
        expectText(false, state);
        note(`delete ${id}`);
        fs.unlinkSync(file(id));
    },
    async invoke(token, { number }) {
        return { outputs: { doubled: number * 2, parameter } };
    },
    async construct(name, type, inputs, options) {
        if (name === "") throw new pulumi.InputPropertyError({ propertyPath: "name", reason: "it is empty" });
        pulumi.log.warn(`building ${name} for ${pulumi.getStack()} in ${new pulumi.Config("cloud").get("region")}`);
        const site = new Site(name, inputs, options);
        return { urn: site.urn, state: { url: site.url } };
    },
    async call(token, { __self__: site, page }) {
        return { outputs: { link: pulumi.interpolate`${site.url}/${page}` } };
    },
    async parameterizeValue(name, version, value) {
        parameter = `${name} ${version} ${value}`;
        return { name, version };
    },
    async cancel() {
        cancelled = true;
    },
};

fs.writeFileSync("plugin.pid", `${process.pid}`);
pulumi.provider.main(provider, process.argv.slice(2));

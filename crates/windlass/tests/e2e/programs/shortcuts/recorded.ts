// Appends each of its registrations to a file, as it is sent. Of a stack trace it keeps the program's own frames.
import * as pulumi from "@pulumi/pulumi";
import * as fs from "fs";

type Request = { toObject(): { stacktrace: { framesList: { pc?: { uri: string } }[] } } };
type Monitor = { registerResource(request: Request, done: unknown): unknown };

const monitor = pulumi.runtime.getMonitor() as unknown as Monitor;
const send = monitor.registerResource.bind(monitor);
monitor.registerResource = (request, done) => {
    const fields = request.toObject();
    const stacktrace = fields.stacktrace.framesList.filter((frame) => frame.pc?.uri.endsWith("/project/index.ts"));
    fs.appendFileSync("sent", JSON.stringify({ ...fields, stacktrace }) + "\n");
    return send(request, done);
};

const prefix = "knob";
const provider: pulumi.dynamic.ResourceProvider = {
    create: async (inputs) => ({ id: `${prefix}-${fs.existsSync(".")}`, outs: inputs }),
};

class Knob extends pulumi.dynamic.Resource {
    constructor(name: string, inputs: pulumi.Inputs, options: pulumi.CustomResourceOptions) {
        super(provider, name, inputs, options);
    }
}

class Panel extends pulumi.ComponentResource {
    constructor(name: string, options: pulumi.ComponentResourceOptions) {
        super("shop:index:Panel", name, {}, options);
    }
}

const parent = new Panel("panel", {});
const knobs = [0, 1].map((turns) => new Knob(`knob${turns}`, { turns, code: pulumi.secret("1234") }, { parent }));
new Knob("last", { after: knobs[0].id }, { parent, protect: true, aliases: [{ name: "final" }] });
pulumi.runtime.registerResourceTransform(({ props, opts }) => ({ props: { ...props, stamp: "seen" }, opts }));
new Knob("stamped", {}, {});
parent.urn.apply(() => new Panel("called-back", {}));

// The program whose state `dev.json` holds, as of RELEASE=2.
// @ts-check
const pulumi = require("@pulumi/pulumi");
const k8s = require("@pulumi/kubernetes");

const release = process.env.RELEASE ?? "1";
/** What only the first two releases declare. */
const early = Number(release) <= 2;
const namespace = new k8s.core.v1.Namespace("home", { metadata: { name: "switching" } }).metadata.name;

/**
 * Pulumi stores most of the pod's values in another spelling, or leaves them out.
 * @param {string} name
 * @param {pulumi.Input<string>[]} configs
 */
function workload(name, configs) {
    const labels = { app: name };
    const container = {
        name,
        image: "sim/ok:1",
        args: [],
        env: [{ name: "EMPTY", value: "" }, ...(early ? [{ name: "EARLY", value: "yes" }] : [])],
        envFrom: configs.map((config) => ({ configMapRef: { name: config } })),
        ports: [{ containerPort: 80 }],
        resources: { limits: { cpu: "0.5", memory: "1024Mi" } },
    };
    const template = { metadata: { labels }, spec: { hostNetwork: false, containers: [container] } };
    return { selector: { matchLabels: labels }, template };
}

class Site extends pulumi.ComponentResource {
    /**
     * @param {string} name
     * @param {pulumi.ComponentResourceOptions} options
     */
    constructor(name, options) {
        super("shop:index:Site", name, {}, options);
        const own = { parent: this };
        const metadata = { namespace, name, labels: early ? { early: "yes" } : {} };
        const dials = new k8s.core.v1.ConfigMap(`${name}-dials`, { metadata: { namespace }, data: { a: "1" } }, own);
        const sealed = new k8s.core.v1.ConfigMap(name, { metadata, immutable: true, data: { a: "1" } }, own);
        const spec = { ...workload(name, [dials.metadata.name, sealed.metadata.name]), replicas: early ? 1 : 2 };
        new k8s.apps.v1.Deployment(name, { metadata, spec }, own);
        const ports = [{ port: early ? 80 : 81, targetPort: 80 }];
        const annotations = { release, "pulumi.com/skipAwait": "true" };
        new k8s.core.v1.Service(name, { metadata: { ...metadata, annotations }, spec: { selector: { app: name }, ports } }, own);
        new k8s.core.v1.Secret(name, { metadata, stringData: { password: "hunter2" } }, own);
    }
}

const clientSide = new k8s.Provider("client-side", { enableServerSideApply: false });
new Site("web", {});
new Site("old", { providers: [clientSide] });
new k8s.core.v1.ServiceAccount("made", { metadata: { namespace, generateName: "made-" } }, { provider: clientSide });

const metadata = { namespace, name: "bare" };
const account = new k8s.core.v1.ServiceAccount(early ? "bare" : "renamed", { metadata }, { protect: true });
if (early) {
    const annotations = { patched: "yes" };
    new k8s.core.v1.ServiceAccountPatch("note", { metadata: { ...metadata, annotations } }, { dependsOn: account });
}
const role = { metadata: { namespace, name: "switching" }, rules: [] };
new k8s.rbac.v1.ClusterRole("role", role, early ? {} : { provider: clientSide });
const claim = {
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1024Mi" } } },
};
new k8s.apps.v1.StatefulSet(
    "db",
    { metadata: { namespace }, spec: { ...workload("db", []), serviceName: "db", replicas: 0, volumeClaimTemplates: [claim] } },
    { ignoreChanges: ["spec.replicas"], customTimeouts: { create: "2m" } },
);

const schema = { openAPIV3Schema: { type: "object", x_kubernetes_preserve_unknown_fields: true } };
const definition = new k8s.apiextensions.v1.CustomResourceDefinition("gadgets", {
    metadata: { name: "gadgets.switching.test" },
    spec: {
        group: "switching.test",
        scope: "Namespaced",
        names: { kind: "Gadget", plural: "gadgets" },
        preserveUnknownFields: false,
        versions: [{ name: "v1", served: true, storage: true, schema }],
    },
});
new k8s.apiextensions.CustomResource(
    "gadget",
    { apiVersion: "switching.test/v1", kind: "Gadget", metadata: { namespace }, spec: { on: false, ...(early && { early }) } },
    { dependsOn: definition },
);

exports.phase = k8s.core.v1.Namespace.get("default", "default").status.phase;
exports.password = pulumi.secret("hunter2");

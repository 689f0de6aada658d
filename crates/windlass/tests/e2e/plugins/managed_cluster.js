// The typical stack: a component makes a cluster with another provider, and Kubernetes objects go onto it.
"use strict";

const k8s = require("@pulumi/kubernetes");
const pulumi = require("@pulumi/pulumi");

const config = new pulumi.Config();

function answer(call, { region, login }) {
    const fs = require("node:fs");
    fs.appendFileSync("calls", `${call} ${region}\n`);
    return { region, login, kubeconfig: fs.readFileSync(`${region}-${login}.kubeconfig`, "utf8") };
}

const clusters = {
    async diff(id, olds, news) {
        const replaces = olds.region === news.region ? [] : ["region"];
        return { changes: replaces.length > 0 || olds.login !== news.login, replaces };
    },
    create: async (inputs) => ({ id: inputs.region, outs: answer("create", inputs) }),
    update: async (id, olds, news) => ({ outs: answer("update", news) }),
    delete: async (id, state) => void answer("delete", state),
};

class ManagedCluster extends pulumi.ComponentResource {
    constructor(name, args) {
        super("shop:index:ManagedCluster", name);
        const options = { parent: this, additionalSecretOutputs: ["kubeconfig"] };
        const { kubeconfig } = new pulumi.dynamic.Resource(clusters, name, { kubeconfig: undefined, ...args }, options);
        this.provider = new k8s.Provider(name, { kubeconfig }, { parent: this });
    }
}

const { provider } = new ManagedCluster("main", { region: config.require("region"), login: config.require("login") });
const metadata = { name: "dials", namespace: config.require("namespace") };
exports.uid = new k8s.core.v1.ConfigMap("dials", { metadata, data: { mode: "fast" } }, { provider }).metadata.uid;

import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
const namespace = new k8s.core.v1.Namespace("shop", { metadata: { name: config.require("namespace") } }).metadata.name;

const settings = new k8s.core.v1.ConfigMap("settings", {
    metadata: { namespace },
    data: { mode: config.require("mode") },
});

export const token = config.requireSecret("token");
new k8s.core.v1.Secret("keys", { metadata: { namespace, name: "keys" }, stringData: { token } });

const labels = { app: "web" };
const envFrom = [{ configMapRef: { name: settings.metadata.name } }];
const web = new k8s.apps.v1.Deployment("web", {
    metadata: { namespace, name: "web" },
    spec: {
        replicas: config.requireNumber("replicas"),
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: "app", image: "sim/ok:1", envFrom }] } },
    },
});

const container = { name: "app", image: "sim/done", args: [config.require("mode")] };
new k8s.batch.v1.Job("seed", {
    metadata: { namespace, name: "seed" },
    spec: { template: { spec: { restartPolicy: "Never", containers: [container] } } },
});

if (config.requireBoolean("extra")) {
    new k8s.core.v1.ConfigMap("extra", { metadata: { namespace, name: "extra" } });
}

export const settingsName = settings.metadata.name;
export const ready = web.status.readyReplicas;

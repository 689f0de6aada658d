import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const replicas = new pulumi.Config().getNumber("replicas") ?? 1;
const labels = { app: "web" };

const deployment = new k8s.apps.v1.Deployment("web", {
    spec: {
        replicas,
        selector: { matchLabels: labels },
        template: {
            metadata: { labels },
            spec: { containers: [{ name: "web", image: "nginx:1.28" }] },
        },
    },
});

export const name = deployment.metadata.name;

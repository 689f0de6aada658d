import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

import { WebService } from "./webService";

const config = new pulumi.Config();
const host = config.require("host");

// Set a real one with `windlass config set --secret paymentKey`.
export const paymentKey = config.getSecret("paymentKey") ?? pulumi.secret("test-mode-key");

export const namespace = new k8s.core.v1.Namespace("shop").metadata.name;

const settings = new k8s.core.v1.ConfigMap("settings", {
    metadata: { namespace },
    data: { CURRENCY: "EUR", PUBLIC_URL: `http://${host}` },
});

const credentials = new k8s.core.v1.Secret("credentials", {
    metadata: { namespace },
    stringData: { PAYMENT_KEY: paymentKey },
});

// nginx stands in for the shop's own images.
const storefront = new WebService("storefront", {
    namespace,
    image: "nginx:1.27",
    port: 80,
    replicas: config.requireNumber("replicas"),
    envFrom: [{ configMapRef: { name: settings.metadata.name } }],
});

const checkout = new WebService("checkout", {
    namespace,
    image: "nginx:1.27",
    port: 80,
    envFrom: [{ configMapRef: { name: settings.metadata.name } }, { secretRef: { name: credentials.metadata.name } }],
});

function route(path: string, to: WebService): k8s.types.input.networking.v1.HTTPIngressPath {
    return { path, pathType: "Prefix", backend: { service: { name: to.serviceName, port: { name: "http" } } } };
}

const ingress = new k8s.networking.v1.Ingress("shop", {
    metadata: { namespace },
    spec: { rules: [{ host, http: { paths: [route("/checkout", checkout), route("/", storefront)] } }] },
});

export const url = `http://${host}`;
export const address = ingress.status.loadBalancer.ingress[0].apply((entry) => entry.ip ?? entry.hostname);
export const readyPods = pulumi.all([storefront.readyReplicas, checkout.readyReplicas]).apply(([a, b]) => a + b);

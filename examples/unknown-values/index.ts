import * as fs from "node:fs";
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

// This stands in for a cloud's cluster: until it has been created, the kubeconfig is unknown.
const cluster = new k8s.core.v1.ConfigMap("cluster", { metadata: { name: "cluster" } });
const kubeconfig = cluster.metadata.uid.apply(() => fs.readFileSync(process.env.KUBECONFIG ?? "", "utf8"));

const namespace = new pulumi.Config("kubernetes").get("namespace");
const provider = new k8s.Provider("new-cluster", { kubeconfig, namespace });
const web = new k8s.core.v1.Service("web", { metadata: { name: "web" }, spec: { ports: [{ port: 80 }] } }, { provider });

const outputs = {
    name: web.metadata.name,
    address: web.spec.clusterIP,
    nested: { uids: [cluster.metadata.uid] },
    kubeconfig: pulumi.secret(kubeconfig),
};
export = new pulumi.Config().getBoolean("exportWhole") ? web.spec.clusterIP.apply((address) => ({ address })) : outputs;

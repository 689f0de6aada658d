import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
const id = config.get("service") ?? "default/web";
const team = config.get("team");

// A read gives the whole live object.
const live = k8s.core.v1.Service.get("live", id);
export const uid = live.metadata.uid;
export const clusterIP = live.spec.clusterIP;
export const status = live.status;

if (team !== undefined) {
    // Live metadata is valid input. The spec is not declared, so it stays as it is.
    const metadata = live.metadata.apply((it) => ({
        ...it,
        annotations: { ...it.annotations, "example.com/team": team },
    }));
    new k8s.core.v1.Service("adopted", { metadata }, { import: id });
}

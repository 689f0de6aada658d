const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");
const k8s = require("@pulumi/kubernetes");

const pod = { spec: { restartPolicy: "Never", containers: [{ name: "job", image: "sim/done" }] } };
const nightly = { schedule: "0 3 * * *", jobTemplate: { spec: { template: pod } } };
const inputs = { url: undefined, name: "assets" };

const bucket = new pulumi.CustomResource("cloud:index:Bucket", "assets", inputs, { version: "1.2.3" });
const provider = new k8s.Provider("cloud", { kubeconfig: bucket.url });
const first = new k8s.batch.v1beta1.CronJob("first", { spec: nightly }, { provider });
const data = { job: first.metadata.name };
const healthy = new k8s.core.v1.ConfigMap("healthy", { data }, { provider, dependsOn: bucket });
healthy.metadata.uid.apply(() => {
    new k8s.policy.v1beta1.PodDisruptionBudget("in-apply", { spec: { minAvailable: 1 } });
});
new k8s.core.v1.ConfigMap("unknown", { data: { url: bucket.url } });
new k8s.batch.v1beta1.CronJob("unknown-and-old", { spec: { ...nightly, schedule: bucket.url } });
new k8s.core.v1.ConfigMap("elsewhere", { metadata: { namespace: "absent" }, data: { "a b": "c" } });
new k8s.core.v1.Secret("login", { stringData: { "a b": "hunter2" } });

new k8s.yaml.v2.ConfigFile("file", { file: "old.yaml" }, { dependsOn: first });
new k8s.yaml.ConfigFile("sdk", { file: "policy.yaml" });
new k8s.helm.v4.Chart("rendered", { chart: "./chart" });
new k8s.helm.v3.Release("installed", { name: "installed", chart: "./chart" });

const create = async () => (fs.writeFileSync("called", ""), { id: "1" });
new pulumi.dynamic.Resource({ create }, "dynamic", {});

if (!pulumi.runtime.isDryRun()) {
    fs.writeFileSync("called", "");
}
const absent = k8s.core.v1.ConfigMap.get("absent", "default/absent");
new k8s.core.v1.ConfigMap("copy", { data: { key: absent.data.apply((data) => data.key) } });

exports.job = first.metadata.uid;

import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

export interface WebServiceArgs {
    namespace: pulumi.Input<string>;
    image: pulumi.Input<string>;
    /** The port that the container listens on. */
    port: number;
    replicas?: pulumi.Input<number>;
    envFrom?: k8s.types.input.core.v1.EnvFromSource[];
}

/** A Deployment, and a Service that reaches it on the port named `http`. */
export class WebService extends pulumi.ComponentResource {
    readonly serviceName: pulumi.Output<string>;
    readonly readyReplicas: pulumi.Output<number>;

    constructor(name: string, args: WebServiceArgs, opts?: pulumi.ComponentResourceOptions) {
        super("shop:index:WebService", name, {}, opts);

        const labels = { app: name };
        const metadata = { namespace: args.namespace, labels };
        const container: k8s.types.input.core.v1.Container = {
            name,
            image: args.image,
            ports: [{ name: "http", containerPort: args.port }],
            envFrom: args.envFrom,
            readinessProbe: { httpGet: { path: "/", port: "http" } },
        };

        const deployment = new k8s.apps.v1.Deployment(name, {
            metadata,
            spec: {
                replicas: args.replicas ?? 1,
                selector: { matchLabels: labels },
                template: { metadata: { labels }, spec: { containers: [container] } },
            },
        }, { parent: this });

        const service = new k8s.core.v1.Service(name, {
            metadata,
            spec: { selector: labels, ports: [{ name: "http", port: 80, targetPort: "http" }] },
        }, { parent: this });

        this.serviceName = service.metadata.name;
        this.readyReplicas = deployment.status.readyReplicas;
        this.registerOutputs({ serviceName: this.serviceName, readyReplicas: this.readyReplicas });
    }
}

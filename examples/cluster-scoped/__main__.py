from typing import Any

import pulumi
import pulumi_kubernetes as k8s

labels = {"tier": pulumi.Config().get("tier", "bronze")}
options = pulumi.ResourceOptions(provider=k8s.Provider("cluster", namespace="orchard"))

# Neither of these can be in a namespace, so neither gets one: not the provider's, and not the one that it names.
namespace = k8s.core.v1.Namespace("orchard", metadata={"name": "orchard", "labels": labels}, opts=options)
k8s.rbac.v1.ClusterRole("picker", metadata={"name": "picker", "namespace": "orchard", "labels": labels}, opts=options)


def add_labels(manifest: dict[str, Any], _: pulumi.ResourceOptions) -> None:
    manifest["metadata"]["labels"] = labels


k8s.yaml.ConfigFile(
    "objects",
    file="objects.yaml",
    transformations=[add_labels],
    opts=options.merge(pulumi.ResourceOptions(depends_on=[namespace])),
)

"""What the tools are given to deploy, and the checks that they did."""

from __future__ import annotations

import json
from typing import Any

from cluster import BenchmarkError, Cluster, Json

PAYLOAD_BYTES = 1024
COLLECTIONS = {
    "ConfigMap": "/api/v1/namespaces/{}/configmaps",
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
    "Pod": "/api/v1/namespaces/{}/pods",
}


def collection(kind: str, namespace: str) -> str:
    return COLLECTIONS[kind].format(namespace)


def config_maps(count: int, revision: int = 1, prefix: str = "map") -> list[Json]:
    names = (f"{prefix}-{index:05}" for index in range(count))
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "data": {"payload": f"{name}-v{revision}-".ljust(PAYLOAD_BYTES, "x")},
        }
        for name in names
    ]


def deployments(count: int) -> list[Json]:
    def deployment(name: str) -> Json:
        pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "web", "image": "nginx"}]}}
        spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}

    return [deployment(f"web-{index:03}") for index in range(count)]


def to_yaml(objects: list[Json]) -> str:
    """Mappings in block style, as people write them."""

    def block(mapping: Json, indent: str) -> str:
        def member(key: str, value: Any) -> str:
            if isinstance(value, dict):
                return f"{indent}{key}:\n{block(value, indent + '  ')}"
            return f"{indent}{key}: {value if isinstance(value, str) else json.dumps(value)}\n"

        return "".join(member(key, value) for key, value in mapping.items())

    return "".join(f"---\n{block(item, '')}" for item in objects)


def is_available(deployment: Json) -> bool:
    return bool(deployment["status"].get("availableReplicas") == deployment["spec"]["replicas"])


def check_config_maps(cluster: Cluster, namespace: str, objects: list[Json], prefix: str = "map") -> None:
    """The namespace's ConfigMaps of this prefix are exactly `objects`."""
    items = cluster.request("GET", collection("ConfigMap", namespace))["items"]
    live = {item["metadata"]["name"]: item["data"] for item in items if item["metadata"]["name"].startswith(prefix)}
    if live != {item["metadata"]["name"]: item["data"] for item in objects}:
        raise BenchmarkError(f"the {len(live)} ConfigMaps in {namespace} are not the {len(objects)} that were declared")


def check_deployments(cluster: Cluster, namespace: str, count: int) -> None:
    available = sum(map(is_available, cluster.request("GET", collection("Deployment", namespace))["items"]))
    if available != count:
        raise BenchmarkError(f"{available} Deployments in {namespace} are available, and not {count}")

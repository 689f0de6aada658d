import pulumi
import pulumi_kubernetes as k8s

config = pulumi.Config()
namespace = k8s.core.v1.Namespace("shop", metadata={"name": config.require("namespace")}).metadata.name

settings = k8s.core.v1.ConfigMap("settings", metadata={"namespace": namespace}, data={"mode": config.require("mode")})

token = config.require_secret("token")
k8s.core.v1.Secret("keys", metadata={"namespace": namespace, "name": "keys"}, string_data={"token": token})

labels = {"app": "web"}
env_from = [{"config_map_ref": {"name": settings.metadata.name}}]
web = k8s.apps.v1.Deployment(
    "web",
    metadata={"namespace": namespace, "name": "web"},
    spec={
        "replicas": config.require_int("replicas"),
        "selector": {"match_labels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "app", "image": "sim/ok:1", "env_from": env_from}]},
        },
    },
)

container = {"name": "app", "image": "sim/done", "args": [config.require("mode")]}
k8s.batch.v1.Job(
    "seed",
    metadata={"namespace": namespace, "name": "seed"},
    spec={"template": {"spec": {"restart_policy": "Never", "containers": [container]}}},
)

if config.require_bool("extra"):
    k8s.core.v1.ConfigMap("extra", metadata={"namespace": namespace, "name": "extra"})

pulumi.export("token", token)
pulumi.export("settingsName", settings.metadata.name)
pulumi.export("ready", web.status.ready_replicas)

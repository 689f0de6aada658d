import pulumi
from pulumi_kubernetes.apps.v1 import Deployment

replicas = pulumi.Config().get_int("replicas", 1)
labels = {"app": "web"}

deployment = Deployment(
    "web",
    spec={
        "replicas": replicas,
        "selector": {"match_labels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "web", "image": "nginx:1.28"}]},
        },
    },
)

pulumi.export("name", deployment.metadata.name)

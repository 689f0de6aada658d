import json

import pulumi
from pulumi_kubernetes.core.v1 import ConfigMap, Service

STATUS = "cloud.google.com/neg-status"

service = Service(
    "web",
    metadata={
        "annotations": {
            "cloud.google.com/neg": json.dumps({"exposed_ports": {"80": {}}}),
            "pulumi.com/waitFor": f"jsonpath={{.metadata.annotations['{STATUS}']}}",
        },
    },
    spec={"selector": {"app": "web"}, "ports": [{"port": 80}]},
)
group = service.metadata.annotations[STATUS].apply(lambda status: json.loads(status)["network_endpoint_groups"]["80"])

# This stands in for a load balancer's backend.
ConfigMap("backend", metadata={"name": "backend"}, data={"group": group})
pulumi.export("group", group)

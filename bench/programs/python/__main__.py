import json
from pathlib import Path

from pulumi_kubernetes.core.v1 import ConfigMap

for item in json.loads(Path("objects.json").read_text()):
    ConfigMap(item["metadata"]["name"], metadata=item["metadata"], data=item["data"])

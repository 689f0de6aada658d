"""Each tool behind one interface: declare some objects, then apply, preview or destroy them."""

from __future__ import annotations

import json
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from pathlib import Path

from cluster import Cluster, Json
from lab import HERE, Cost, Lab
from objects import collection, is_available, to_yaml

#: Windlass's default for --parallel.
CONNECTIONS = 32
SHOP = HERE.parent / "examples/shop"


class Deployer(ABC):
    """One deployment by one tool, in a folder and by default a namespace of its own."""

    def __init__(self, lab: Lab, namespace: str | None = None, cluster: Cluster | None = None) -> None:
        self.lab = lab
        self.namespace = namespace or lab.new_namespace()
        self.cluster = cluster or lab.user
        self.folder = lab.new_folder()
        self.environment = {"KUBECONFIG": str(self.cluster.kubeconfig)}

    def time(self, *command: object) -> Cost:
        return self.lab.time(command, self.folder, self.environment)

    def declare(self, objects: list[Json]) -> None:
        (self.folder / "objects.yaml").write_text(to_yaml(objects))

    @abstractmethod
    def apply(self) -> Cost: ...

    @abstractmethod
    def preview(self) -> Cost:
        """Fails if the tool finds a change and has a way to say so."""

    @abstractmethod
    def destroy(self) -> Cost: ...


class Floor(Deployer):
    """Only the requests count: bodies are prepared and connections opened beforehand, and nothing is recorded."""

    def declare(self, objects: list[Json]) -> None:
        self.kind = objects[0]["kind"]
        self.path = collection(self.kind, self.namespace)
        self.bodies = {f"{self.path}/{item['metadata']['name']}": json.dumps(item).encode() for item in objects}

    def send(self, requests: list[tuple[str, str, bytes | None]], then: Callable[[], None] = lambda: None) -> Cost:
        pending = iter(requests)

        def drain(connection: HTTPSConnection) -> None:
            for request in pending:
                self.cluster.start(connection, *request).read()

        with ExitStack() as stack:
            connections = [stack.enter_context(closing(self.cluster.connect())) for _ in range(CONNECTIONS)]
            pool = stack.enter_context(ThreadPoolExecutor(CONNECTIONS))
            wall, cpu = time.perf_counter(), time.process_time()
            list(pool.map(drain, connections))
            then()
            return Cost(time.perf_counter() - wall, time.process_time() - cpu, None)

    def watch_deployments(self) -> None:
        available: set[str] = set()
        with closing(self.cluster.connect()) as connection:
            events = self.cluster.start(connection, "GET", f"{self.path}?watch=true&resourceVersion=0")
            while len(available) < len(self.bodies):
                deployment = json.loads(events.readline())["object"]
                if is_available(deployment):
                    available.add(deployment["metadata"]["name"])

    def apply(self) -> Cost:
        requests: list[tuple[str, str, bytes | None]]
        requests = [("PATCH", f"{path}?fieldManager=floor", body) for path, body in self.bodies.items()]
        return self.send(requests, self.watch_deployments) if self.kind == "Deployment" else self.send(requests)

    def preview(self) -> Cost:
        return self.send([("GET", self.path, None)])

    def destroy(self) -> Cost:
        return self.send([("DELETE", path, None) for path in self.bodies])


class Windlass(Deployer):
    approval = "--skip-preview"
    manifests = Path("objects.yaml")

    def windlass(self, *arguments: object) -> Cost:
        self.environment.setdefault("WINDLASS_HOME", str(self.folder / "home"))
        return self.time(self.lab.windlass, *arguments, "--app", self.namespace, "--namespace", self.namespace)

    def apply(self) -> Cost:
        return self.windlass("up", self.approval, "--manifests", self.manifests)

    def preview(self) -> Cost:
        return self.windlass("preview", "--expect-no-changes", "--manifests", self.manifests)

    def destroy(self) -> Cost:
        return self.windlass("destroy", self.approval)

    def state_bytes(self) -> int:
        return sum(file.stat().st_size for file in (self.folder / "home").rglob("*") if file.is_file())


class WindlassWithPreview(Windlass):
    approval = "--yes"


class Kubectl(Deployer):
    def kubectl(self, *arguments: object) -> Cost:
        # The cache of discovery outlives a deployment, as it does for a user.
        return self.time(self.lab.peers / "bin/kubectl", "--cache-dir", self.lab.folder / "kubectl", *arguments)

    def apply(self) -> Cost:
        return self.kubectl("apply", "--server-side", "-n", self.namespace, "-f", "objects.yaml")

    def preview(self) -> Cost:
        return self.kubectl("diff", "--server-side", "-n", self.namespace, "-f", "objects.yaml")

    def destroy(self) -> Cost:
        return self.kubectl("delete", "--wait=false", "-n", self.namespace, "-f", "objects.yaml")


class Helm(Deployer):
    def declare(self, objects: list[Json]) -> None:
        (self.folder / "chart/templates").mkdir(parents=True, exist_ok=True)
        (self.folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: bench\nversion: 1.0.0\n")
        (self.folder / "chart/templates/objects.yaml").write_text(to_yaml(objects))
        self.environment |= {f"HELM_{part}_HOME": str(self.folder / "helm") for part in ["CACHE", "CONFIG", "DATA"]}

    def helm(self, *arguments: str) -> Cost:
        return self.time(self.lab.peers / "bin/helm", *arguments, "--namespace", self.namespace)

    def apply(self) -> Cost:
        return self.helm("upgrade", "--install", "bench", "./chart")

    def preview(self) -> Cost:
        return self.helm("upgrade", "--dry-run=server", "bench", "./chart")

    def destroy(self) -> Cost:
        return self.helm("uninstall", "bench")


class Terraform(Deployer):
    """With local state and hashicorp/kubernetes. The provider comes in by an override, so no `init` is needed."""

    resource_type = "kubernetes_config_map_v1"

    def provider(self) -> Path:
        return next((self.lab.peers / "plugins").rglob("terraform-provider-kubernetes*")).parent

    def resource(self, item: Json) -> Json:
        return {"metadata": item["metadata"], "data": item["data"]}

    def declare(self, objects: list[Json]) -> None:
        placed: list[Json] = [{**it, "metadata": {**it["metadata"], "namespace": self.namespace}} for it in objects]
        resources = {item["metadata"]["name"]: self.resource(item) for item in placed}
        (self.folder / "main.tf.json").write_text(json.dumps({"resource": {self.resource_type: resources}}))
        override = f'"hashicorp/kubernetes" = {json.dumps(str(self.provider()))}'
        (self.folder / "cli.tfrc").write_text(f"provider_installation {{\n dev_overrides {{\n {override}\n }}\n}}\n")
        self.environment |= {
            "HOME": str(self.folder),
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": str(self.folder / "cli.tfrc"),
            "KUBE_CONFIG_PATH": str(self.cluster.kubeconfig),
        }

    def terraform(self, *arguments: str) -> Cost:
        return self.time(self.lab.peers / "bin/terraform", *arguments, "-input=false", "-no-color")

    def apply(self) -> Cost:
        return self.terraform("apply", "-auto-approve")

    def preview(self) -> Cost:
        return self.terraform("plan", "-detailed-exitcode")

    def destroy(self) -> Cost:
        return self.terraform("destroy", "-auto-approve")


class TerraformManifests(Terraform):
    resource_type = "kubernetes_manifest"

    def resource(self, item: Json) -> Json:
        return {"manifest": item}


class TerraformManifestsOnWindlass(TerraformManifests):
    def provider(self) -> Path:
        self.lab.run([self.lab.windlass, "terraform", "install", self.folder / "provider"])
        return self.folder / "provider"


class Program(Deployer):
    """A Pulumi project, run by Windlass. Those in `programs` make a ConfigMap of each object declared."""

    def engine(self) -> object:
        return self.lab.windlass

    def set_up(self, *sources: Path) -> None:
        """Later sources overwrite earlier ones."""
        for source in sources:
            installed = shutil.ignore_patterns("node_modules", "venv", ".venv", "Pulumi.*.yaml")
            shutil.copytree(source, self.folder, ignore=installed, dirs_exist_ok=True)
        self.environment["PULUMI_BACKEND_URL"] = self.folder.as_uri()
        self.time(self.lab.windlass, "install")
        self.time(self.engine(), "stack", "init", "dev")

    def declare(self, objects: list[Json]) -> None:
        if not (self.folder / "Pulumi.yaml").exists():
            self.set_up(SHOP, HERE / "programs/typescript")
        placed = [{**item, "metadata": {**item["metadata"], "namespace": self.namespace}} for item in objects]
        (self.folder / "objects.json").write_text(json.dumps(placed))

    def apply(self) -> Cost:
        return self.time(self.engine(), "up", "--yes", "--skip-preview")

    def preview(self) -> Cost:
        return self.time(self.engine(), "preview", "--expect-no-changes")

    def destroy(self) -> Cost:
        return self.time(self.engine(), "destroy", "--yes", "--skip-preview")


class Pulumi(Program):
    def engine(self) -> object:
        self.environment |= {"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_HOME": str(self.lab.folder / "pulumi")}
        return "pulumi"

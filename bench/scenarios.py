"""The work that is timed, the check of the cluster after each phase, and the targets."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import deployers
from cluster import BenchmarkError, Json, wait_until
from deployers import SHOP, Deployer, Floor, Kubectl, Program, Windlass
from lab import HERE, S3_KEYS, Cost, Lab
from objects import check_config_maps, check_deployments, collection, config_maps, deployments
from results import Results

T = TypeVar("T")

FLOOR, WINDLASS, KUBECTL = "Floor", "Windlass", "kubectl"
CREATE, PREVIEW, UPDATE, DESTROY = "Create", "Preview, no change", "Update all", "Destroy"
NO_CHANGE, ONE_CHANGE = "Update, no change", "Update one"
ROUND_TRIP = 0.030


@dataclass
class Scenario:
    lab: Lab
    results: Results
    rounds: int
    #: ConfigMaps in a run. The other sizes follow from it.
    count: int
    bundle: Path | None

    def turns(self, sides: Mapping[str, T], once: tuple[str, ...] = (), factor: int = 1) -> Iterator[tuple[str, T]]:
        """Every side in each round, in alternating order. Those that take minutes run only `once`."""
        for number in range(self.rounds * factor):
            due = [(name, side) for name, side in sides.items() if number == 0 or name not in once]
            yield from reversed(due) if number % 2 else due

    def apply(self, work: str, name: str, tool: Deployer, objects: list[Json]) -> None:
        tool.declare(objects)
        self.results.record(work, name, tool.apply)
        check_config_maps(self.lab.admin, tool.namespace, objects)

    def life(self, name: str, tool: Deployer, count: int, *, small_updates: bool) -> None:
        first, second = config_maps(count), config_maps(count, revision=2)
        self.apply(CREATE, name, tool, first)
        self.results.record(PREVIEW, name, tool.preview)
        check_config_maps(self.lab.admin, tool.namespace, first)
        if small_updates:
            self.apply(NO_CHANGE, name, tool, first)
            self.apply(ONE_CHANGE, name, tool, config_maps(1, revision=3) + first[1:])
        self.apply(UPDATE, name, tool, second)
        self.results.record(DESTROY, name, tool.destroy)
        check_config_maps(self.lab.admin, tool.namespace, [])

    def clear(self, kind: str, namespace: str) -> None:
        self.lab.admin.request("DELETE", collection(kind, namespace))

    def configmaps(self) -> None:
        """ConfigMaps of 1 KiB from manifests"""
        sides: dict[str, type[Deployer]] = {
            FLOOR: Floor,
            WINDLASS: Windlass,
            "Windlass with its preview": deployers.WindlassWithPreview,
            KUBECTL: Kubectl,
            "Helm": deployers.Helm,
            "Terraform": deployers.Terraform,
        }
        if shutil.which("pulumi"):
            sides["Pulumi"] = deployers.Pulumi
        results = self.results
        for name, side in self.turns(sides, once=("Helm", "Terraform", "Pulumi")):
            self.life(name, side(self.lab), self.count, small_updates=name in (WINDLASS, KUBECTL))
        results.samples.setdefault((CREATE, "Pulumi"), [])
        for work in (CREATE, UPDATE, DESTROY):
            results.at_most(1.25, f"{work}: times the floor", results.ratio(work, WINDLASS, FLOOR))
        results.at_least(40, f"{PREVIEW}: times faster than kubectl", results.ratio(PREVIEW, KUBECTL, WINDLASS))
        results.at_most(10, f"{PREVIEW}: requests", results.median(PREVIEW, WINDLASS).requests)
        results.at_most(0, f"{NO_CHANGE}: writes", results.median(NO_CHANGE, WINDLASS).writes)
        results.at_most(1, f"{ONE_CHANGE}: writes", results.median(ONE_CHANGE, WINDLASS).writes)

    def distance(self) -> None:
        """ConfigMaps with the cluster, and the bucket, 30 ms away"""
        lab, results, on_s3 = self.lab, self.results, "Windlass, state on S3"
        with (
            lab.relay(lab.user.port, ROUND_TRIP) as port,
            lab.s3_server("state") as near_s3,
            lab.relay(near_s3, ROUND_TRIP) as s3,
        ):
            distant = lab.user.variant(lab.folder / "distant", port=port)
            backend = f"s3://state?endpoint=http://127.0.0.1:{s3}&s3ForcePathStyle=true&region=us-east-1"
            sides: dict[str, type[Deployer]] = {KUBECTL: Kubectl, WINDLASS: Windlass, on_s3: Windlass}
            for name, side in self.turns(sides, once=(KUBECTL,)):
                tool = side(lab, cluster=distant)
                if name == on_s3:
                    tool.environment |= {"PULUMI_BACKEND_URL": backend, **S3_KEYS}
                self.apply(CREATE, name, tool, config_maps(self.count))
                self.clear("ConfigMap", tool.namespace)
        results.at_least(15, "Create 30 ms away: times faster than kubectl", results.ratio(CREATE, KUBECTL, WINDLASS))
        results.at_most(1.5, "The same on S3: times local state", results.ratio(CREATE, on_s3, WINDLASS))

    def scale(self) -> None:
        """Ten times the ConfigMaps"""
        results, stored = self.results, {}
        sizes = {f"Windlass, {count:,}": count for count in (self.count, self.count * 10)}
        small, large = sizes
        for name, count in self.turns(sizes):
            tool = Windlass(self.lab)
            self.life(name, tool, count, small_updates=False)
            stored[name] = tool.state_bytes()
        works = (CREATE, PREVIEW, UPDATE, DESTROY)
        for work in works:
            results.at_most(12, f"{work}, ten times the objects: times the time", results.ratio(work, large, small))
        results.at_most(12, "Ten times the objects: times the state's bytes", stored[large] / stored[small])
        for name, bound in [(small, 64), (large, 300)]:
            peak = max(results.median(work, name).peak_mib for work in works)
            results.at_most(bound, f"{sizes[name]:,} objects: peak MiB of any phase", peak)

    def crowd(self) -> None:
        """Three ConfigMaps among ten times as many as in the other scenarios"""
        results, others = self.results, Floor(self.lab)
        others.declare(config_maps(self.count * 10, prefix="other"))
        others.apply()
        alone, crowded = "Windlass, empty namespace", "Windlass, crowded namespace"
        for name, namespace in self.turns({alone: self.lab.new_namespace(), crowded: others.namespace}, factor=2):
            tool, objects = Windlass(self.lab, namespace), config_maps(3)
            tool.declare(objects)
            for work, action, left in [(CREATE, tool.apply, 3), (PREVIEW, tool.preview, 3), (DESTROY, tool.destroy, 0)]:
                results.record(work, name, action)
                # A list of the whole crowd would keep the server busy into the next phase.
                first = self.lab.admin.request("GET", f"{collection('ConfigMap', namespace)}?limit=5")["items"]
                if [it["data"] for it in first if it["metadata"]["name"].startswith("map")] != [
                    it["data"] for it in objects[:left]
                ]:
                    raise BenchmarkError(f"{namespace} does not hold the {left} ConfigMaps that were declared")
        others.destroy()
        for work in (CREATE, PREVIEW, DESTROY):
            results.at_most(1.5, f"{work}, in a crowded namespace: times empty", results.ratio(work, crowded, alone))

    def rollouts(self) -> None:
        """Deployments, until they are ready"""
        results, count = self.results, max(1, self.count // 10)
        sides: dict[str, type[Deployer]] = {FLOOR: Floor, WINDLASS: Windlass}
        for name, side in self.turns(sides):
            tool = side(self.lab)
            tool.declare(deployments(count))
            results.record(CREATE, name, tool.apply)
            check_deployments(self.lab.admin, tool.namespace, count)
            self.clear("Deployment", tool.namespace)
            wait_until("the pods to go", partial(self.has_no_pods, tool.namespace))
        results.at_most(1.25, "Deployments until ready: times the floor", results.ratio(CREATE, WINDLASS, FLOOR))
        results.at_most(5, "Deployments until ready: watches", results.median(CREATE, WINDLASS).watches)

    def has_no_pods(self, namespace: str) -> bool:
        return not self.lab.admin.request("GET", f"{collection('Pod', namespace)}?limit=1")["items"]

    def programs(self) -> None:
        """Previews of deployed programs. Finding no change shows that both runners register the same"""
        results, stock = self.results, "Windlass, stock runner"
        projects = {
            "The TypeScript example": [SHOP],
            f"{self.count:,} resources from TypeScript": [SHOP, HERE / "programs/typescript"],
            f"{self.count:,} resources from Python": [HERE / "programs/python"],
        }
        for work, sources in projects.items():
            tool = Program(self.lab)
            tool.set_up(*sources)
            tool.declare(config_maps(self.count))
            tool.apply()
            usual = tool.environment
            sides: dict[str, dict[str, str]] = {stock: {"WINDLASS_STOCK_SDK": "1"}, WINDLASS: {}}
            for name, switch in self.turns(sides):
                tool.environment = usual | switch
                results.record(work, name, tool.preview)
            tool.destroy()
            share = results.median(work, WINDLASS).cpu / results.median(work, stock).cpu
            results.at_most(0.5, f"{work}: share of the stock runner's CPU", share)

    def terraform(self) -> None:
        """Terraform with `kubernetes_manifest` ConfigMaps"""
        results, upstream = self.results, "hashicorp/kubernetes"
        sides = {WINDLASS: deployers.TerraformManifestsOnWindlass, upstream: deployers.TerraformManifests}
        # The server builds its OpenAPI documents on first use.
        for side in sides.values():
            tool = side(self.lab)
            tool.declare(config_maps(1))
            tool.apply()
        for name, side in self.turns(sides, once=(upstream,)):
            tool = side(self.lab)
            self.apply(CREATE, name, tool, config_maps(max(1, self.count // 10)))
            results.record(PREVIEW, name, tool.preview)
        for work in (CREATE, PREVIEW):
            faster = results.ratio(work, upstream, WINDLASS)
            results.at_least(10, f"{work}, in Terraform: times faster than {upstream}", faster)

    def prometheus(self) -> None:
        """kube-prometheus, until it is ready"""
        lab, results, bundle = self.lab, self.results, self.bundle
        if bundle is None:
            results.samples[CREATE, WINDLASS] = []
            return
        windlass, kubectl = Windlass(lab), Kubectl(lab)
        windlass.manifests = bundle

        def apply_in_two_steps() -> Cost:
            cost = kubectl.kubectl("apply", "--server-side", "-f", bundle / "setup")
            cost = cost.then(kubectl.kubectl("wait", "--for=condition=Established", "--all", "crd"))
            cost = cost.then(kubectl.kubectl("apply", "--server-side", "-f", bundle))
            return cost.then(kubectl.kubectl("rollout", "status", "deployment,daemonset", "-n", "monitoring"))

        diff = partial(kubectl.kubectl, "diff", "--server-side", "-R", "-f", bundle)
        delete = partial(kubectl.kubectl, "delete", "--ignore-not-found", "-f", bundle, "-f", bundle / "setup")
        sides: dict[str, tuple[Callable[[], Cost], ...]] = {
            KUBECTL: (apply_in_two_steps, diff, delete),
            WINDLASS: (windlass.apply, windlass.preview, windlass.destroy),
        }
        for name, (deploy, preview, remove) in self.turns(sides):
            results.record(CREATE, name, deploy)
            kubectl.kubectl("get", "-R", "-f", bundle)
            kubectl.kubectl(
                "wait", "--for=condition=Available", "--timeout=0", "--all", "deployment", "-n", "monitoring"
            )
            results.record(PREVIEW, name, preview)
            remove()
        results.at_most(1, "kube-prometheus until ready: times kubectl", results.ratio(CREATE, WINDLASS, KUBECTL))
        faster = results.ratio(PREVIEW, KUBECTL, WINDLASS)
        results.at_least(10, "kube-prometheus, preview: times faster than kubectl", faster)


#: kube-prometheus comes last, since its APIService has no backend and disturbs discovery.
SCENARIOS = {
    run.__name__: run
    for run in [
        Scenario.configmaps,
        Scenario.distance,
        Scenario.scale,
        Scenario.crowd,
        Scenario.rollouts,
        Scenario.programs,
        Scenario.terraform,
        Scenario.prometheus,
    ]
}

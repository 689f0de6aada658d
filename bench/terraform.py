#!/usr/bin/env python3
"""Times Terraform creating, and then planning, `kubernetes_manifest` ConfigMaps with Windlass and with upstream."""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BenchmarkError, Json, Windlass, check, config_maps, positive

PACKAGES = ["terraform=1.15.5", "terraform-provider-kubernetes=3.1.0"]
PHASES = {"create": ["apply", "-auto-approve"], "plan": ["plan", "-detailed-exitcode"]}
SIDES = ["upstream", "windlass"]


def install_tools(prefix: Path) -> tuple[Path, Path]:
    """Returns conda-forge's Terraform, and the folder of its hashicorp/kubernetes."""
    installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if installer is None:
        raise BenchmarkError("Terraform comes from conda-forge: put micromamba, mamba or conda on PATH")
    command = [installer, "create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", str(prefix)]
    done = subprocess.run([*command, *PACKAGES], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchmarkError(f"cannot install {' and '.join(PACKAGES)}:\n{done.stderr}")
    return prefix / "bin" / "terraform", next((prefix / "plugins").rglob("terraform-provider-kubernetes*")).parent


@dataclass
class Project:
    """A root module with local state. Both providers come in by an override, so neither needs `init`."""

    terraform: Path
    folder: Path
    kubeconfig: str

    def write(self, provider: Path, namespace: str, objects: list[Json]) -> None:
        resources = {
            item["metadata"]["name"]: {"manifest": {**item, "metadata": {**item["metadata"], "namespace": namespace}}}
            for item in objects
        }
        self.folder.mkdir()
        (self.folder / "main.tf.json").write_text(json.dumps({"resource": {"kubernetes_manifest": resources}}))
        override = f'"hashicorp/kubernetes" = {json.dumps(str(provider))}'
        (self.folder / "cli.tfrc").write_text(f"provider_installation {{\n dev_overrides {{\n {override}\n }}\n}}\n")

    def time(self, arguments: list[str]) -> float:
        """The whole command counts, from the start of its process to its exit."""
        environment = {
            "HOME": str(self.folder),
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": str(self.folder / "cli.tfrc"),
            "KUBE_CONFIG_PATH": self.kubeconfig,
        }
        command = [str(self.terraform), *arguments, "-input=false", "-no-color"]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        taken = time.perf_counter() - started
        if done.returncode != 0:
            raise BenchmarkError(f"terraform {arguments[0]} exited with {done.returncode}:\n{done.stderr}")
        return taken


def measure(windlass: Windlass, count: int, rounds: int) -> dict[tuple[str, str], list[float]]:
    terraform, upstream = install_tools(windlass.folder / "tools")
    providers = {"upstream": upstream, "windlass": windlass.folder / "provider"}
    windlass.run("terraform", "install", str(providers["windlass"]))
    seconds: dict[tuple[str, str], list[float]] = {(phase, side): [] for phase in PHASES for side in SIDES}
    with windlass.sandbox() as cluster:
        for number in range(rounds + 1):
            # The warm-up has the server build its OpenAPI documents, for which one object is enough.
            objects = config_maps(count if number else 1)
            for side in sorted(SIDES, reverse=number % 2 == 1):
                namespace = f"{side}-{number}"
                cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
                project = Project(terraform, windlass.folder / namespace, windlass.environment["KUBECONFIG"])
                project.write(providers[side], namespace, objects)
                for phase, arguments in PHASES.items():
                    taken = project.time(arguments)
                    label = f"round {number}" if number else "warm-up"
                    print(f"{label:<9} {side:<9} {phase:<7} {taken:.3f} s", file=sys.stderr)
                    if number:
                        seconds[phase, side].append(taken)
                check(cluster, namespace, objects)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the windlass executable, such as target/release/windlass")
    parser.add_argument("--count", type=positive, default=100, help="ConfigMaps in each run (default: 100)")
    parser.add_argument("--rounds", type=positive, default=3, help="timed runs of each side (default: 3)")
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="windlass-bench-") as folder:
            seconds = measure(Windlass(arguments.binary, Path(folder)), arguments.count, arguments.rounds)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"{arguments.count} ConfigMaps of 1 KiB, {arguments.rounds} rounds")
    for phase in PHASES:
        medians = {side: statistics.median(seconds[phase, side]) for side in SIDES}
        for side, median in medians.items():
            times = seconds[phase, side]
            print(f"{phase:<7} {side:<9} median {median:.3f} s, from {min(times):.3f} to {max(times):.3f}")
        print(f"{phase:<7} speed-up  {medians['upstream'] / medians['windlass']:.1f}")


if __name__ == "__main__":
    main()

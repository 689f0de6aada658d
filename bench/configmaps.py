#!/usr/bin/env python3
"""Times `windlass up` creating ConfigMaps against raw concurrent requests, in turns, on one sandbox."""

from __future__ import annotations

import argparse
import base64
import http.client
import json
import os
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# Windlass's default for --parallel.
CONNECTIONS = 32
PAYLOAD_BYTES = 1024

Json = dict[str, Any]


class BenchmarkError(Exception):
    pass


class Cluster:
    """Plain HTTPS to the API server that a sandbox's kubeconfig names."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.address = urlsplit(cluster["server"]).netloc
        self.tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self.token = config["users"][0]["user"]["token"]

    def connect(self) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection(self.address, context=self.tls, timeout=120)
        connection.connect()
        return connection

    def send(self, connection: http.client.HTTPSConnection, method: str, path: str, body: bytes | None) -> bytes:
        content_type = "application/apply-patch+yaml" if method == "PATCH" else "application/json"
        connection.request(method, path, body, {"Authorization": f"Bearer {self.token}", "Content-Type": content_type})
        reply = connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise BenchmarkError(f"{method} {path} gave {reply.status}: {content[:300]!r}")
        return content

    def request(self, method: str, path: str, body: Json | None = None) -> Any:
        with closing(self.connect()) as connection:
            return json.loads(self.send(connection, method, path, json.dumps(body).encode() if body else None))


class Windlass:
    """The binary, with a home and a kubeconfig of its own."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary.resolve()
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")}
        self.environment = {**inherited, "WINDLASS_HOME": str(folder / "home"), "KUBECONFIG": str(folder / "none")}

    def run(self, *arguments: str) -> str:
        command = [str(self.binary), *arguments]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchmarkError(f"windlass {' '.join(arguments)} failed:\n{done.stderr}")
        return done.stdout

    @contextmanager
    def sandbox(self) -> Iterator[Cluster]:
        try:
            kubeconfig = self.run("sandbox", "up").strip()
            self.environment["KUBECONFIG"] = kubeconfig
            yield Cluster(Path(kubeconfig))
        finally:
            self.run("sandbox", "down")


def config_maps(count: int) -> list[Json]:
    names = (f"map-{index:05}" for index in range(count))
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "data": {"payload": name.ljust(PAYLOAD_BYTES, "x")},
        }
        for name in names
    ]


def collection(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps"


def time_floor(cluster: Cluster, namespace: str, objects: list[Json]) -> float:
    """Only the requests count: bodies are prepared and connections opened beforehand."""
    paths = [f"{collection(namespace)}/{item['metadata']['name']}?fieldManager=floor" for item in objects]
    pending = iter([(path, json.dumps(objects[index]).encode()) for index, path in enumerate(paths)])

    def drain(connection: http.client.HTTPSConnection) -> None:
        for path, body in pending:
            cluster.send(connection, "PATCH", path, body)

    with ExitStack() as stack:
        connections = [stack.enter_context(closing(cluster.connect())) for _ in range(CONNECTIONS)]
        pool = stack.enter_context(ThreadPoolExecutor(CONNECTIONS))
        started = time.perf_counter()
        list(pool.map(drain, connections))
        return time.perf_counter() - started


def time_windlass(windlass: Windlass, namespace: str, objects: list[Json]) -> float:
    """The whole command counts, from the start of its process to its exit."""
    document = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {metadata[name]}\n"
    document += "data:\n  payload: {data[payload]}\n"
    manifests = windlass.folder / "maps.yaml"
    manifests.write_text("".join(document.format_map(item) for item in objects))
    started = time.perf_counter()
    windlass.run("up", "--skip-preview", "--manifests", str(manifests), "--app", namespace, "--namespace", namespace)
    return time.perf_counter() - started


def check(cluster: Cluster, namespace: str, objects: list[Json]) -> None:
    live = {item["metadata"]["name"]: item["data"] for item in cluster.request("GET", collection(namespace))["items"]}
    live.pop("kube-root-ca.crt", None)
    if live != {item["metadata"]["name"]: item["data"] for item in objects}:
        raise BenchmarkError(f"the {len(live)} ConfigMaps in {namespace} are not the {len(objects)} that were sent")


def measure(windlass: Windlass, count: int, rounds: int) -> dict[str, list[float]]:
    objects = config_maps(count)
    seconds: dict[str, list[float]] = {"floor": [], "windlass": []}
    with windlass.sandbox() as cluster:
        for number in range(rounds + 1):
            # Each side goes first in turn, because the cluster fills up as the rounds go by.
            for side in sorted(seconds, reverse=number % 2 == 1):
                namespace = f"{side}-{number}"
                cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
                if side == "floor":
                    taken = time_floor(cluster, namespace, objects)
                else:
                    taken = time_windlass(windlass, namespace, objects)
                check(cluster, namespace, objects)
                print(f"{f'round {number}' if number else 'warm-up':<9} {side:<9} {taken:.3f} s", file=sys.stderr)
                if number:
                    seconds[side].append(taken)
    return seconds


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the windlass executable, such as target/release/windlass")
    parser.add_argument("--count", type=positive, default=1000, help="ConfigMaps in each run (default: 1000)")
    parser.add_argument("--rounds", type=positive, default=5, help="timed runs of each side (default: 5)")
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="windlass-bench-") as folder:
            seconds = measure(Windlass(arguments.binary, Path(folder)), arguments.count, arguments.rounds)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"{arguments.count} ConfigMaps of 1 KiB, {arguments.rounds} rounds")
    for side, times in seconds.items():
        print(f"{side:<9} median {statistics.median(times):.3f} s, from {min(times):.3f} to {max(times):.3f}")
    print(f"ratio     {statistics.median(seconds['windlass']) / statistics.median(seconds['floor']):.2f}")


if __name__ == "__main__":
    main()

"""What the benchmarks share: a sandbox, the ConfigMaps to create, and the check that they were."""

from __future__ import annotations

import argparse
import base64
import http.client
import json
import os
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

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


def check(cluster: Cluster, namespace: str, objects: list[Json]) -> None:
    live = {item["metadata"]["name"]: item["data"] for item in cluster.request("GET", collection(namespace))["items"]}
    live.pop("kube-root-ca.crt", None)
    if live != {item["metadata"]["name"]: item["data"] for item in objects}:
        raise BenchmarkError(f"the {len(live)} ConfigMaps in {namespace} are not the {len(objects)} that were sent")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)

"""The place where a benchmark runs: one sandbox, the peers' programs, and the servers that some scenarios add."""

from __future__ import annotations

import itertools
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from cluster import BenchmarkError, Cluster, wait_until

HERE = Path(__file__).resolve().parent
PEERS = [
    "kubernetes-client=1.34.3",
    "kubernetes-helm=4.2.0",
    "terraform=1.15.5",
    "terraform-provider-kubernetes=3.1.0",
    "minio-server=2025.01.20.14.49.07",
]
#: Settings that could lead a tool to anything but the sandbox.
NOT_INHERITED = ("PULUMI_", "KUBE", "HELM_", "TF_", "AWS_", "WINDLASS_STOCK")
S3_KEYS = {"AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench-secret", "AWS_EC2_METADATA_DISABLED": "true"}

Command = Sequence[object]


class Cost(NamedTuple):
    wall: float
    cpu: float
    #: Of the largest single process. `None` for work done in the benchmark's own.
    peak_bytes: int | None

    def then(self, other: Cost) -> Cost:
        return Cost(self.wall + other.wall, self.cpu + other.cpu, max(self.peak_bytes or 0, other.peak_bytes or 0))


class Lab:
    def __init__(self, binary: Path, folder: Path, cleanup: ExitStack) -> None:
        self.windlass = binary.resolve()
        self.folder = folder
        self.numbers = itertools.count(1)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        self.environment |= {"WINDLASS_HOME": str(folder / "home"), "KUBECONFIG": str(folder / "none")}
        self.environment["PULUMI_CONFIG_PASSPHRASE"] = "bench"
        self.peers = self.install_peers()
        cleanup.callback(self.run, [self.windlass, "sandbox", "down"])
        self.admin = Cluster(Path(self.run([self.windlass, "sandbox", "up"]).strip()))
        self.user = self.admin.counted_user(folder / "kubeconfig")

    def install_peers(self) -> Path:
        installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if installer is None:
            raise BenchmarkError("the peers come from conda-forge: put micromamba, mamba or conda on PATH")
        prefix = self.folder / "peers"
        self.run([installer, "create", "--yes", "--override-channels", "-c", "conda-forge", "-p", prefix, *PEERS])
        return prefix

    def run(self, command: Command, folder: Path | None = None, environment: Mapping[str, str] | None = None) -> str:
        words, environment = [str(word) for word in command], {**self.environment, **(environment or {})}
        done = subprocess.run(
            words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            said = f"{done.stdout[-2000:]}{done.stderr[-2000:]}"
            raise BenchmarkError(f"{' '.join(words)} exited with {done.returncode}:\n{said}")
        return done.stdout

    def time(self, command: Command, folder: Path, environment: Mapping[str, str]) -> Cost:
        """The whole command counts, from the start of its process to its exit."""
        report = self.folder / "cost"
        self.run([sys.executable, "-IS", HERE / "timed.py", report, *command], folder, environment)
        wall, cpu, peak = report.read_text().split()
        return Cost(float(wall), float(cpu), int(peak))

    def new_namespace(self) -> str:
        namespace = f"bench-{next(self.numbers)}"
        self.admin.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        wait_until("a namespace to be prepared", lambda: bool(self.admin.request("GET", accounts)["items"]))
        return namespace

    def new_folder(self) -> Path:
        folder = self.folder / f"work-{next(self.numbers)}"
        folder.mkdir()
        return folder

    @contextmanager
    def relay(self, port: int, round_trip: float) -> Iterator[int]:
        """A port that leads to `port` with a delay."""
        with serving([sys.executable, HERE / "relay.py", port, round_trip], self.environment) as relay:
            assert relay.stdout
            yield int(relay.stdout.readline())

    @contextmanager
    def s3_server(self, bucket: str) -> Iterator[int]:
        folder = self.new_folder()
        (folder / "data" / bucket).mkdir(parents=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port: int = free.getsockname()[1]
        environment = {
            "HOME": str(folder),
            "MINIO_ROOT_USER": S3_KEYS["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": S3_KEYS["AWS_SECRET_ACCESS_KEY"],
            "MINIO_CI_CD": "on",
            **dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off"),
        }

        def listens() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        command = [self.peers / "bin/minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
        with serving(command, environment):
            wait_until("the S3 server", listens)
            yield port


@contextmanager
def serving(command: Command, environment: Mapping[str, str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [str(word) for word in command], env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server
        finally:
            server.kill()

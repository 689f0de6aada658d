#!/usr/bin/env python3
"""Kills `windlass up` at seeded random moments, runs it again, and counts what went wrong.

Each round edits a program, kills its update with SIGKILL, runs `up` again unattended, and compares the program, the
state and the cluster. The cluster is a sandbox of the script's own. The exit code is 0 if nothing went wrong.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import http.client
import json
import os
import random
import signal
import ssl
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

REQUIREMENTS = Path(__file__).resolve().parent.parent / "crates/windlass/tests/e2e/sdk/requirements.txt"
API_VERSIONS = {"ConfigMap": "v1", "Secret": "v1", "Deployment": "apps/v1"}
SLOTS = 15
# An SDK costs many times what manifests do, and only auto-naming and renaming need one.
ROUNDS_PER_PYTHON_ROUND = 5
FAULTS = ("orphans", "lost objects", "manual repairs")
HANG_SECONDS = 600
JOURNAL_HEADER_LINES = 2
PYTHON_PROGRAM = """\
import json, pulumi
for name, body in json.load(open("objects.json")).items():
    group = body["apiVersion"] if "/" in body["apiVersion"] else "core/v1"
    pulumi.CustomResource(f"kubernetes:{group}:{body['kind']}", name, body)
"""


@dataclass(frozen=True)
class Item:
    """A declared object. A new `revision` updates it, and a new `incarnation` replaces it."""

    slot: int
    auto_named: bool
    logical_name: str
    revision: int
    incarnation: int

    @property
    def kind(self) -> str:
        return list(API_VERSIONS)[self.slot % len(API_VERSIONS)]

    @property
    def labels(self) -> dict[str, str]:
        return {"slot": str(self.slot), "revision": str(self.revision), "incarnation": str(self.incarnation)}

    def body(self, namespace: str) -> Json:
        metadata: Json = {"namespace": namespace, "labels": self.labels}
        if not self.auto_named:
            metadata["name"] = f"fixed-{self.slot}"
        fixed = {"incarnation": str(self.incarnation)}
        pod = {"metadata": {"labels": fixed}, "spec": {"containers": [{"name": "app", "image": "sim/ok"}]}}
        content: dict[str, Json] = {
            "ConfigMap": {"immutable": True, "data": fixed},
            "Secret": {"type": f"demo.test/{self.incarnation}", "stringData": {"key": f"value-{self.revision}"}},
            "Deployment": {"spec": {"replicas": 0, "selector": {"matchLabels": fixed}, "template": pod}},
        }
        return {"apiVersion": API_VERSIONS[self.kind], "kind": self.kind, "metadata": metadata, **content[self.kind]}


class Cluster:
    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.host = urlsplit(cluster["server"]).netloc
        self.tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        # Python 3.13 asks for certificate extensions that the sandbox's do not have.
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        token = config["users"][0]["user"]["token"]
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        with contextlib.closing(http.client.HTTPSConnection(self.host, context=self.tls, timeout=60)) as connection:
            connection.request(method, path, json.dumps(body) if body else None, self.headers)
            response = connection.getresponse()
            answer: Json = json.load(response)
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {answer}")
        return answer

    def objects(self, namespace: str) -> list[Json]:
        """The metadata of the objects that a program made there."""
        found: list[Json] = []
        for kind, version in API_VERSIONS.items():
            api = f"/apis/{version}" if "/" in version else f"/api/{version}"
            listed = self.request("GET", f"{api}/namespaces/{namespace}/{kind.lower()}s?labelSelector=slot")
            found += [item["metadata"] for item in listed["items"]]
        return found


@dataclass
class Tool:
    """The binary, with a home and a cluster of its own."""

    binary: Path
    environment: dict[str, str]

    def start(self, arguments: list[str], folder: Path) -> subprocess.Popen[bytes]:
        quiet = subprocess.DEVNULL
        command = [str(self.binary), *arguments]
        return subprocess.Popen(
            command, cwd=folder, env=self.environment, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )

    def run(self, arguments: list[str], folder: Path) -> str:
        command = [str(self.binary), *arguments]
        ended = subprocess.run(
            command, cwd=folder, env=self.environment, input="", capture_output=True, text=True, timeout=HANG_SECONDS
        )
        if ended.returncode != 0:
            raise CommandFailed(f"windlass {' '.join(arguments)} exited with {ended.returncode}:\n{ended.stderr}")
        return ended.stdout


class CommandFailed(Exception):
    pass


class Stack:
    """A changing program in a namespace of its own: manifests, or Python if it has a `virtualenv`."""

    def __init__(self, tool: Tool, cluster: Cluster, folder: Path, virtualenv: Path | None) -> None:
        self.tool, self.cluster, self.folder, self.is_python = tool, cluster, folder, virtualenv is not None
        self.name = folder.name
        self.items: dict[int, Item] = {}
        self.uids: dict[tuple[int, int], str] = {}
        self.clock = 0
        folder.mkdir()
        cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})
        home = Path(tool.environment["WINDLASS_HOME"])
        self.target = [] if self.is_python else ["--app", self.name]
        self.up = ["up", "--skip-preview", *self.target, *([] if self.is_python else ["--manifests", "objects.json"])]
        self.stack_folder = home / ("" if self.is_python else "apps") / "stacks" / self.name / "default"
        if virtualenv:
            runtime = {"name": "python", "options": {"virtualenv": str(virtualenv)}}
            (folder / "Pulumi.yaml").write_text(json.dumps({"name": self.name, "runtime": runtime}))
            (folder / "requirements.txt").write_text(REQUIREMENTS.read_text())
            (folder / "__main__.py").write_text(PYTHON_PROGRAM)
            tool.run(["stack", "init", "default"], folder)

    def edit(self, rng: random.Random) -> int:
        """Changes some of the program, and returns the least number of writes that this calls for."""
        writes = 0
        for slot in rng.sample(range(SLOTS), rng.randint(3, 10)):
            self.clock += 1
            item, change = self.items.get(slot), rng.choice(["update", "update", "replace", "delete", "rename"])
            if item is None:
                auto_named = self.is_python and rng.random() < 0.6
                self.items[slot] = Item(slot, auto_named, f"item-{self.clock}", self.clock, self.clock)
            elif change == "delete" and len(self.items) > 1:
                del self.items[slot]
            elif change == "replace":
                self.items[slot] = replace(item, incarnation=self.clock)
                writes += 1
            else:
                name = f"item-{self.clock}" if change == "rename" else item.logical_name
                self.items[slot] = replace(item, revision=self.clock, logical_name=name)
            writes += 1
        bodies = {item.logical_name: item.body(self.name) for item in self.items.values()}
        manifests = {"apiVersion": "v1", "kind": "List", "items": list(bodies.values())}
        (self.folder / "objects.json").write_text(json.dumps(bodies if self.is_python else manifests))
        return writes

    def journal_length(self, earlier: set[Path]) -> int:
        try:
            journals = set(self.stack_folder.glob("journal-*")) - earlier
            return sum(journal.read_bytes().count(b"\n") - JOURNAL_HEADER_LINES for journal in journals)
        except FileNotFoundError:
            return 0

    def kill_an_update(self, rng: random.Random, writes: int) -> bool:
        """Kills it shortly after a random record of its journal. False if it ended first."""
        records, delay = rng.randint(1, 2 * writes), rng.uniform(0, 0.01)
        earlier = set(self.stack_folder.glob("journal-*"))
        process = self.tool.start([*self.up, "--parallel", str(rng.choice([1, 4, 32]))], self.folder)
        deadline = time.monotonic() + HANG_SECONDS
        try:
            while process.poll() is None and self.journal_length(earlier) < records and time.monotonic() < deadline:
                time.sleep(0.001)
            time.sleep(delay)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        if process.wait() > 0 or time.monotonic() > deadline:
            raise CommandFailed(f"the update failed or hung before it could be killed (exit {process.returncode})")
        return process.returncode == -signal.SIGKILL

    def state(self) -> Json:
        exported: Json = json.loads(self.tool.run(["stack", "export", *self.target], self.folder))
        return dict(exported["deployment"])

    def faults(self) -> list[tuple[str, str]]:
        """Compares the program, the state and the cluster after a finished update."""
        state, live = self.state(), self.cluster.objects(self.name)
        managed = [resource for resource in state["resources"] if resource["type"].startswith("kubernetes:")]
        tracked = {resource["outputs"]["metadata"]["uid"] for resource in managed}
        found = [
            ("manual repairs", f"pending: {it['resource']['urn']}") for it in state.get("pending_operations") or []
        ]
        found += [("manual repairs", f"the state has the dead {uid}") for uid in tracked - {it["uid"] for it in live}]
        unmatched = dict(self.items)
        for metadata in live:
            item = unmatched.pop(int(metadata["labels"]["slot"]), None) if metadata["uid"] in tracked else None
            if item is None:
                found.append(("orphans", metadata["name"]))
            elif metadata["labels"] != item.labels:
                found.append(("manual repairs", f"{metadata['name']} is not as declared"))
            elif not item.auto_named and not self.kept_its_uid(item, metadata["uid"]):
                found.append(("lost objects", f"{metadata['name']} has a new UID"))
        return found + [("lost objects", f"{item.logical_name} is missing") for item in unmatched.values()]

    def kept_its_uid(self, item: Item, uid: str) -> bool:
        return self.uids.setdefault((item.slot, item.incarnation), uid) == uid

    def note_uids(self) -> None:
        """What the killed update made must survive too."""
        for metadata in self.cluster.objects(self.name):
            labels = metadata["labels"]
            self.uids.setdefault((int(labels["slot"]), int(labels["incarnation"])), metadata["uid"])


def play_round(stack: Stack, rng: random.Random, tally: Counter[str]) -> list[tuple[str, str]]:
    try:
        if stack.kill_an_update(rng, stack.edit(rng)):
            tally["kills"] += 1
            tally["kills with a write in flight"] += bool(stack.state().get("pending_operations"))
            stack.note_uids()
            if rng.random() < 0.3:
                stack.edit(rng)
            stack.tool.run(stack.up, stack.folder)
        return stack.faults()
    except (CommandFailed, subprocess.TimeoutExpired) as failure:
        return [("manual repairs", str(failure))]


def make_virtualenv(folder: Path) -> Path:
    """The stacks share it, and Windlass installs nothing outside a project."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS], check=True)
    return folder


def play(tool: Tool, cluster: Cluster, root: Path, options: argparse.Namespace) -> Counter[str]:
    tally = Counter(dict.fromkeys(["kills", "kills with a write in flight", *FAULTS], 0))
    stacks: dict[bool, Stack] = {}
    virtualenv = options.virtualenv.resolve() if options.virtualenv else make_virtualenv(root / "venv")
    # An update that outruns its kill is no round, but there must be an end to those.
    for attempt in range(4 * options.kills):
        if tally["kills"] == options.kills:
            break
        python = tally["kills"] % ROUNDS_PER_PYTHON_ROUND == ROUNDS_PER_PYTHON_ROUND - 1
        if python not in stacks:
            stacks[python] = Stack(tool, cluster, root / f"stack-{attempt}", virtualenv if python else None)
        faults = play_round(stacks[python], random.Random(f"{options.seed}/{attempt}"), tally)
        for fault, detail in faults:
            tally[fault] += 1
            print(f"attempt {attempt}, {fault}: {detail}", file=sys.stderr)
        if faults:
            # On a new stack, so that no fault is counted twice.
            del stacks[python]
    return tally


def isolated_environment(root: Path) -> dict[str, str]:
    """Nothing of the user's state, backend or cluster, but their cache of the sandbox's programs."""
    kept = ("WINDLASS_CACHE", "WINDLASS_SANDBOX_BIN")
    ours = ("PULUMI_", "WINDLASS_", "KUBE")
    inherited = {name: value for name, value in os.environ.items() if name in kept or not name.startswith(ours)}
    own = {"WINDLASS_HOME": str(root / "home"), "TMPDIR": str(root), "PULUMI_CONFIG_PASSPHRASE": "throwaway"}
    return {**inherited, **own, "NO_PROXY": f"127.0.0.1,{inherited.get('NO_PROXY', '')}"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windlass", type=Path, help="the binary to test")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--virtualenv", type=Path, help="one that has Pulumi's SDKs; by default a new one is made")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="windlass-kill-") as folder:
        root = Path(folder).resolve()
        tool = Tool(options.windlass.resolve(), isolated_environment(root))
        try:
            tool.environment["KUBECONFIG"] = tool.run(["sandbox", "up"], root).strip()
            tally = play(tool, Cluster(Path(tool.environment["KUBECONFIG"])), root, options)
        finally:
            tool.run(["sandbox", "down"], root)
    print(f"seed {options.seed}: " + ", ".join(f"{count} {what}" for what, count in tally.items()))
    return int(tally["kills"] < options.kills or any(tally[fault] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())

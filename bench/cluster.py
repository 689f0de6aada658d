"""Plain HTTPS to the sandbox's API server, and the server's own count of a tool's requests."""

from __future__ import annotations

import base64
import http.client
import json
import re
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

Json = dict[str, Any]

ACCOUNT = {"name": "bench", "namespace": "default"}
DISPATCHED = re.compile(rb'^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="bench-(\w+)".* (\S+)$', re.M)


class BenchmarkError(Exception):
    pass


class Requests(NamedTuple):
    total: int
    #: Dry runs count as writes.
    writes: int
    watches: int


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"gave up waiting for {what}")
        time.sleep(0.2)


class Cluster:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.port = urlsplit(cluster["server"]).port or 443
        self.tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self.token: str = config["users"][0]["user"]["token"]

    def variant(self, kubeconfig: Path, *, token: str | None = None, port: int | None = None) -> Cluster:
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"]["token"] = token or self.token
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port or self.port}"
        kubeconfig.touch(0o600)
        kubeconfig.write_text(json.dumps(config))
        return Cluster(kubeconfig)

    def connect(self) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=120)
        connection.connect()
        return connection

    def start(
        self, connection: http.client.HTTPSConnection, method: str, path: str, body: bytes | None = None
    ) -> http.client.HTTPResponse:
        content_type = "application/apply-patch+yaml" if method == "PATCH" else "application/json"
        connection.request(method, path, body, {"Authorization": f"Bearer {self.token}", "Content-Type": content_type})
        reply = connection.getresponse()
        if reply.status >= 300:
            raise BenchmarkError(f"{method} {path} gave {reply.status}: {reply.read(300)!r}")
        return reply

    def request(self, method: str, path: str, body: Json | None = None) -> Any:
        with closing(self.connect()) as connection:
            return json.load(self.start(connection, method, path, json.dumps(body).encode() if body else None))

    def counted_user(self, kubeconfig: Path) -> Cluster:
        """An administrator whose requests the server counts apart from its controllers', and never throttles."""
        accounts = f"/api/v1/namespaces/{ACCOUNT['namespace']}/serviceaccounts"
        self.request("POST", accounts, {"metadata": ACCOUNT})
        binding = {
            "metadata": {"name": "bench"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", **ACCOUNT}],
        }
        self.request("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
        classes = {"writes": ["create", "update", "patch", "delete"], "watches": ["watch"], "others": ["*"]}
        for rank, (name, verbs) in enumerate(classes.items()):
            everywhere = {"apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}
            rule = {
                "subjects": [{"kind": "ServiceAccount", "serviceAccount": ACCOUNT}],
                "resourceRules": [{"verbs": verbs, **everywhere}],
                "nonResourceRules": [{"verbs": verbs, "nonResourceURLs": ["*"]}],
            }
            spec = {"matchingPrecedence": 10 + rank, "priorityLevelConfiguration": {"name": "exempt"}, "rules": [rule]}
            schema = {"metadata": {"name": f"bench-{name}"}, "spec": spec}
            self.request("POST", "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", schema)
        issued = self.request("POST", f"{accounts}/{ACCOUNT['name']}/token", {"spec": {"expirationSeconds": 86400}})
        user = self.variant(kubeconfig, token=issued["status"]["token"])
        wait_until("the server to count requests", lambda: bool(user.request("GET", "/api") and self.requests().total))
        return user

    def requests(self) -> Requests:
        """What the counted user has sent so far."""
        with closing(self.connect()) as connection:
            metrics = self.start(connection, "GET", "/metrics").read()
        counts = {name: int(float(count)) for name, count in DISPATCHED.findall(metrics)}
        return Requests(sum(counts.values()), counts.get(b"writes", 0), counts.get(b"watches", 0))

#!/usr/bin/env python3
"""Times `windlass up` creating ConfigMaps against raw concurrent requests, in turns, on one sandbox."""

from __future__ import annotations

import argparse
import http.client
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from harness import BenchmarkError, Cluster, Json, Windlass, check, collection, config_maps, positive

# Windlass's default for --parallel.
CONNECTIONS = 32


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

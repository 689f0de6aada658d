#!/usr/bin/env python3
"""Times Windlass beside raw requests, kubectl, Helm, Terraform and Pulumi on one sandbox, and prints Markdown."""

from __future__ import annotations

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import report
from cluster import BenchmarkError
from deployers import Floor
from lab import Lab
from objects import config_maps
from results import Results, Target
from scenarios import CREATE, PREVIEW, SCENARIOS, UPDATE, Scenario


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the windlass executable, such as target/release/windlass")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=SCENARIOS, help="scenarios (default: all)")
    parser.add_argument("--rounds", type=positive, default=3, help="timed runs of each side (default: 3)")
    parser.add_argument("--count", type=positive, default=1000, help="ConfigMaps in a run (default: 1000)")
    parser.add_argument("--bundle", type=lambda text: Path(text).resolve(), help="kube-prometheus's manifests folder")
    parser.add_argument("--chart", type=Path, help="write the configmaps scenario to this SVG file")
    return parser.parse_args()


def run(lab: Lab, arguments: argparse.Namespace) -> None:
    warm_up = Floor(lab)
    warm_up.declare(config_maps(arguments.count))
    warm_up.apply()
    warm_up.destroy()
    targets: list[Target] = []
    for name, play in SCENARIOS.items():
        if name not in arguments.only:
            continue
        results = Results(lab.admin)
        play(Scenario(lab, results, arguments.rounds, arguments.count, arguments.bundle))
        print(f"### {play.__doc__}\n\n{report.medians(results)}", flush=True)
        targets += results.targets
        if arguments.chart and play is Scenario.configmaps:
            title = f"{arguments.count:,} ConfigMaps of 1 KiB: wall time, shorter is better"
            arguments.chart.write_text(report.chart(results, title, [CREATE, PREVIEW, UPDATE]))
    print(f"### Targets\n\n{report.verdicts(targets)}", end="")


def main() -> None:
    arguments = parse_arguments()
    try:
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="windlass-bench-")))
            run(Lab(arguments.binary, folder, cleanup), arguments)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()

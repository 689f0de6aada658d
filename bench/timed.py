"""Runs a command, and writes its wall seconds, CPU seconds and peak bytes to a file: `timed.py FILE COMMAND...`.

A child's peak memory starts at its parent's size, so the parent must be as small as this.
"""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - started
with open(sys.argv[1], "w") as report:
    print(
        wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss << (0 if sys.platform == "darwin" else 10), file=report
    )
sys.exit(os.waitstatus_to_exitcode(status))

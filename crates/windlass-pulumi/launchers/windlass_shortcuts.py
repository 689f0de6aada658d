"""Spares the SDK work whose result nobody sees. Each shortcut looks for the shape that it knows, or does nothing."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import importlib
import inspect
import sys
from types import FrameType
from typing import Any

DEBUG_SEVERITY = 0
ALLOCATIONS_PER_COLLECTION = 200_000
THREAD_SWITCH_SECONDS = 0.1
BATCH_SECONDS = 1.0


def collect_garbage_seldom() -> None:
    """Nearly all that the SDK allocates lives until the exit, and by default Python searches it again and again."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)


def switch_threads_seldom() -> None:
    """Each request has a thread, and each thread with an answer wakes once per interval to ask for the interpreter."""
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)


def drop_debug_logs() -> None:
    """The SDK blocks on several debug messages for each resource."""
    log = vars(importlib.import_module("pulumi.log"))
    send = log["_log"]
    if list(inspect.signature(send).parameters)[:2] != ["engine", "severity"]:
        return

    def send_unless_debug(engine: Any, severity: int, *rest: Any, **options: Any) -> Any:
        return None if severity == DEBUG_SEVERITY else send(engine, severity, *rest, **options)

    log["_log"] = send_unless_debug


def reuse_stack_traces() -> None:
    """The SDK describes the whole stack for each resource, though all those of one loop have the same."""
    resource = vars(importlib.import_module("pulumi.runtime.resource"))
    describe = resource["_get_stack_trace"]
    # It must find the program's frames by the constructors' name, since a count would be thrown off by our frame.
    if inspect.signature(describe).parameters or "__init__" not in describe.__code__.co_consts:
        return
    known: dict[tuple[tuple[str, str, int], ...], Any] = {}

    def describe_once() -> Any:
        frames = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            frames.append((frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno))
            frame = frame.f_back
        key = tuple(frames)
        if key not in known:
            known[key] = describe()
        return known[key]

    resource["_get_stack_trace"] = describe_once


class BatchingAsyncio:
    """`asyncio`, except that a wait for the first of many futures may return more than one. A failure ends it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(asyncio, name)

    async def wait(self, futures: Any, **options: Any) -> Any:
        if options == {"return_when": asyncio.FIRST_COMPLETED} and isinstance(futures, list):
            done, pending = await asyncio.wait(futures, timeout=BATCH_SECONDS, return_when=asyncio.FIRST_EXCEPTION)
            if done:
                return done, pending
        return await asyncio.wait(futures, **options)


def await_outputs_in_batches() -> None:
    """Whenever one output resolves, the SDK starts its wait for all the others anew, at a quadratic cost."""
    stack = vars(importlib.import_module("pulumi.runtime.stack"))
    if stack["asyncio"] is asyncio and {"FIRST_COMPLETED", "outputs"} <= set(stack["wait_for_rpcs"].__code__.co_names):
        stack["asyncio"] = BatchingAsyncio()


def apply(keep_debug_logs: bool) -> None:
    collect_garbage_seldom()
    switch_threads_seldom()
    # An SDK that cannot be imported is an error, and not a shape.
    importlib.import_module("pulumi")
    for shortcut in [reuse_stack_traces, await_outputs_in_batches, *([] if keep_debug_logs else [drop_debug_logs])]:
        with contextlib.suppress(Exception):
            shortcut()

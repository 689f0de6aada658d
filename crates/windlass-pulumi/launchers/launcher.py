"""Runs a program on the Pulumi Python SDK, and tells Windlass whether it ran to its end."""

from __future__ import annotations

import asyncio
import importlib.util
import inspect
import json
import logging
import os
import runpy
import selectors
import sys
import threading
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, NoReturn, TypedDict, TypeVar

T = TypeVar("T")

EXIT_DESCRIBED = 32
# The SDK blocks a thread on each resource until it is ready. Threads start only as they are needed.
MAX_THREADS = 4096
STOCK_THREADS_PER_REQUEST = 4
THREAD_PREFIX = "windlass-request"
STALL_SECONDS = 5.0
OWN_FOLDER = os.path.dirname(os.path.realpath(__file__))


class Instructions(TypedDict):
    address: str
    organization: str
    project: str
    stack: str
    preview: bool
    parallel: int
    root: str
    entry: str
    outcomeFile: str
    voucherFile: str
    configParts: int
    stock: bool
    debug: bool


class Unfinished(BaseException):
    """Why the program did not run to its end, unless that is logged already. `except Exception` lets it pass."""


class Requests(ThreadPoolExecutor):
    """The loop's executor, which knows whether it has work."""

    def __init__(self, threads: int) -> None:
        super().__init__(min(threads, MAX_THREADS), THREAD_PREFIX)
        self.under_way: set[Future[Any]] = set()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        self.under_way.add(future)
        future.add_done_callback(self.under_way.discard)
        return future


class StallDetector(selectors.DefaultSelector):
    """Ends a wait that nothing could end: no timer, request, socket or thread is left to wake the loop."""

    def __init__(self, requests: Requests) -> None:
        super().__init__()
        self.requests = requests

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is not None:
            return super().select(timeout)
        was_idle = self.is_idle()
        events = super().select(STALL_SECONDS)
        if was_idle and not events and self.is_idle():
            raise Unfinished("the program did not finish: it waits for a future that can never resolve")
        return events

    def is_idle(self) -> bool:
        # The loop always watches its own wake-up pipe, and runs on the main thread.
        if self.requests.under_way or len(self.get_map()) > 1:
            return False
        return sum(not thread.name.startswith(THREAD_PREFIX) for thread in threading.enumerate()) == 1


class OwnTasks:
    """The tasks that the program starts itself. The SDK neither waits for them nor notices their failure."""

    def __init__(self, folders: tuple[str, ...]) -> None:
        self.folders = tuple(os.path.join(folder, "") for folder in folders)
        self.tasks: list[tuple[str, asyncio.Task[Any]]] = []

    def create(self, loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any] = asyncio.Task(coroutine, loop=loop, **options)
        code = getattr(coroutine, "cr_code", None)
        if code and code.co_filename.startswith(self.folders) and "site-packages" not in code.co_filename:
            self.tasks.append((code.co_name, task))
        return task

    def have_succeeded(self) -> bool:
        return all(task.done() and not getattr(task, "_log_traceback", False) for _, task in self.tasks)

    def check(self) -> None:
        for name, task in self.tasks:
            if not task.done():
                raise Unfinished(f"the program ended while its task {name}() was still running; await or cancel it")
            # asyncio keeps this flag up until somebody has looked at the task's exception.
            if getattr(task, "_log_traceback", False):
                task.result()


def configure_sdk(instructions: Instructions, config: dict[str, str]) -> None:
    import pulumi

    settings: dict[str, Any] = {
        "monitor": instructions["address"],
        "engine": instructions["address"],
        "organization": instructions["organization"],
        "project": instructions["project"],
        "stack": instructions["stack"],
        "parallel": instructions["parallel"],
        "dry_run": instructions["preview"],
        "root_directory": instructions["root"],
    }
    accepted = inspect.signature(pulumi.runtime.Settings).parameters
    pulumi.runtime.configure(pulumi.runtime.Settings(**{key: settings[key] for key in settings if key in accepted}))
    pulumi.runtime.set_all_config(config, json.loads(os.environ["PULUMI_CONFIG_SECRET_KEYS"]))

    # One failure leaves many of the SDK's futures unobserved, and asyncio would print each.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)


def speed_up(instructions: Instructions) -> None:
    # Our folder is on the search path only for this import, since the program may have a `launcher` of its own.
    sys.path.insert(0, OWN_FOLDER)
    import windlass_shortcuts

    sys.path.remove(OWN_FOLDER)
    windlass_shortcuts.apply(keep_debug_logs=instructions["debug"])


def vouch_at_shutdown(own_tasks: OwnTasks, voucher: Path) -> None:
    """Delete hooks need the program alive, so its deletes cannot wait for its exit. The SDK signals its shutdown only
    if all that it knows of went well; we add what it does not know."""
    stack = vars(importlib.import_module("pulumi.runtime.stack"))
    signal = stack.get("_wait_for_shutdown")
    if signal is None:
        return

    async def vouch_and_signal() -> None:
        if own_tasks.have_succeeded():
            voucher.touch()
        await signal()

    stack["_wait_for_shutdown"] = vouch_and_signal


def run_program(instructions: Instructions, config: dict[str, str]) -> None:
    stock_threads = STOCK_THREADS_PER_REQUEST * instructions["parallel"]
    requests = Requests(stock_threads if instructions["stock"] else MAX_THREADS)
    own_tasks = OwnTasks((instructions["root"], os.getcwd()))
    loop = asyncio.SelectorEventLoop(StallDetector(requests))
    loop.set_default_executor(requests)
    loop.set_task_factory(own_tasks.create)
    asyncio.set_event_loop(loop)
    if not instructions["stock"]:
        speed_up(instructions)
    configure_sdk(instructions, config)
    vouch_at_shutdown(own_tasks, Path(instructions["voucherFile"]))

    def program() -> None:
        sys.path.insert(0, os.getcwd())
        sys.argv = [instructions["entry"]]
        try:
            runpy.run_path(instructions["entry"], run_name="__main__")
        except Exception as error:
            # The SDK would keep it from the user until every resource declared so far is ready.
            report(error)
            raise Unfinished("") from None

    import pulumi

    loop.run_until_complete(pulumi.runtime.run_in_stack(program))
    own_tasks.check()


def describe(error: BaseException) -> str:
    """The traceback, without the frames of this file, the SDK and the machinery between them."""
    import pulumi

    folders = (os.path.join(os.path.dirname(module.__file__ or ""), "") for module in (pulumi, asyncio))
    foreign = (__file__, os.path.join(OWN_FOLDER, ""), runpy.__file__, "<frozen ", *folders)
    summary = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = summary
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(foreign)]
        link = link.__cause__ or link.__context__
    return "".join(summary.format()).rstrip()


def report(error: BaseException) -> None:
    import pulumi

    if isinstance(error, pulumi.RunError):
        message = str(error)
    else:
        message = f"the program failed with an unhandled exception:\n{describe(error)}"
    pulumi.log.error(message.encode(errors="backslashreplace").decode())


def main() -> None:
    instructions: Instructions = json.loads(os.environ.pop("WINDLASS_LAUNCH"))
    parts = [os.environb.pop(b"WINDLASS_LAUNCH_CONFIG_%d" % index) for index in range(instructions["configParts"])]
    outcome = Path(instructions["outcomeFile"])

    def give_up(reason: str) -> NoReturn:
        outcome.write_text(reason, encoding="utf-8", errors="replace")
        # An orderly exit would wait for every thread, and so for every resource that is still starting.
        os._exit(EXIT_DESCRIBED)

    sys.path[:] = [folder for folder in sys.path if folder != OWN_FOLDER]
    if importlib.util.find_spec("pulumi") is None:
        remedy = "add it to the project's requirements and run `windlass install`"
        give_up(f"the `pulumi` package is not installed for {sys.executable}; {remedy}")
    try:
        run_program(instructions, json.loads(b"".join(parts)))
    except Unfinished as reason:
        give_up(str(reason))
    except SystemExit as request:
        give_up(f"the program called sys.exit({request.code!r}) before it had finished")
    except KeyboardInterrupt:
        give_up("the program was interrupted")
    except BaseException as error:
        try:
            report(error)
        except Exception:
            traceback.print_exc()
        give_up("")
    outcome.write_text("finished", encoding="utf-8")


if __name__ == "__main__":
    main()

"""Takes the Python SDK's Automation API through its calls. It asserts as it goes."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pulumi
from pulumi import automation as auto
from pulumi.automation import ConfigValue

# The SDK only warns of an event that it cannot read.
unreadable = []
warnings.showwarning = lambda message, *_: unreadable.extend([message] * ("event" in str(message)))


def config_map(name, **data):
    metadata = {"name": name, "namespace": os.environ["NAMESPACE"]}
    inputs = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
    return pulumi.CustomResource("kubernetes:core/v1:ConfigMap", name, inputs)


def deployed(stack):
    resources = stack.export_stack().deployment["resources"]
    return sorted(it["id"].split("/")[1] for it in resources if it["type"].endswith("ConfigMap"))


@contextmanager
def raises(kind, text=""):
    try:
        yield
    except auto.CommandError as error:
        assert type(error) is kind and text in str(error), repr(error)
    else:
        raise AssertionError(f"no {kind.__name__} with {text!r}")


def local():
    stack = auto.create_or_select_stack("dev", work_dir=os.getcwd())
    assert stack.up().outputs["answer"].value == 42


def settings(stack):
    stack.set_config("mode", ConfigValue("-gentle"))
    stack.set_all_config(
        {"word": ConfigValue("hunter2", secret=True), "gone": ConfigValue("1"), "too": ConfigValue("2")}
    )
    stack.remove_config("gone")
    stack.remove_all_config(["too"])
    assert stack.get_config("mode").value == "-gentle"
    found = {key: (it.value, it.secret) for key, it in stack.get_all_config().items()}
    assert found == {"inline:mode": ("-gentle", False), "inline:word": ("hunter2", True)}, found
    stack.set_tag("team", "shop")
    assert (stack.get_tag("team"), stack.list_tags()) == ("shop", {"team": "shop"})


def plugins(workspace):
    workspace.install_plugin("kubernetes", "v4.34.2")
    assert [(it.name, it.version) for it in workspace.list_plugins()] == [("acme", "1.0.0")]
    workspace.remove_plugin("acme")
    assert workspace.list_plugins() == []


def inline():
    def program():
        config = pulumi.Config()
        pulumi.export("id", config_map("dials", mode=config.require("mode")).id)
        pulumi.export("word", config.require_secret("word"))

    with raises(auto.StackNotFoundError):
        auto.select_stack("dev", "inline", program)
    stack = auto.create_or_select_stack("dev", "inline", program)
    workspace = stack.workspace
    with raises(auto.StackAlreadyExistsError):
        auto.create_stack("dev", "inline", program)
    assert workspace.who_am_i().user
    settings(stack)
    plugins(workspace)

    assert stack.preview().change_summary == {"create": 2}
    events, lines = [], []
    up = stack.up(on_event=events.append, on_output=lines.append, message="first")
    assert [it.res_outputs_event.metadata.op.value for it in events if it.res_outputs_event] == ["create"] * 2
    assert events[-1].cancel_event and any("dials" in line for line in lines)
    assert up.outputs["id"].value.endswith("/dials") and up.outputs["word"].secret
    assert (up.summary.result, up.summary.message, up.summary.config["inline:word"].value) == (
        "succeeded",
        "first",
        "hunter2",
    )
    stack.set_config("mode", ConfigValue("brisk"))
    stack.preview(on_event=events.append, diff=True)
    assert any(it.resource_pre_event and "data.mode" in it.resource_pre_event.metadata.detailed_diff for it in events)
    stack.import_stack(stack.export_stack())
    assert stack.refresh(on_event=events.append).summary.kind == "refresh"

    stack.rename("prod")
    assert [(it.name, it.resource_count) for it in workspace.list_stacks()] == [("prod", 3)]
    assert stack.destroy(on_event=events.append).summary.resource_changes == {"delete": 2}
    assert [it.kind for it in stack.history(show_secrets=False)] == ["destroy", "rename", "refresh", "import", "update"]
    workspace.remove_stack("prod")
    assert workspace.stack() is None


class Unavailable(grpc.RpcError):
    """What a cloud's client raises, and the SDK swallows."""

    def code(self):
        return grpc.StatusCode.UNAVAILABLE


def throw(error):
    raise error


def failures():
    def program():
        config_map("kept")
        config_map("spare")

    stack = auto.create_stack("dev", "failing", program)
    stack.up()
    ways = [
        (lambda _: throw(ValueError("at the top")), auto.InlineSourceRuntimeError, "at the top"),
        (
            lambda kept: kept.id.apply(lambda _: throw(ValueError("in a callback"))),
            auto.InlineSourceRuntimeError,
            "callback",
        ),
        (lambda _: throw(SystemExit(0)), auto.InlineSourceRuntimeError, "SystemExit"),
        (lambda _: throw(Unavailable()), auto.CommandError, "did not run to its end"),
    ]
    for fail, kind, text in ways:
        with raises(kind, text):
            stack.up(program=lambda fail=fail: fail(config_map("kept")) and None)
        assert deployed(stack) == ["kept", "spare"]

    started, released = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(stack.up, program=lambda: (started.set(), released.wait(), None)[-1])
        try:
            assert started.wait(300)
            with raises(auto.ConcurrentUpdateError):
                stack.destroy()
            stack.cancel()
        finally:
            released.set()
        with raises(auto.CommandError, "asked this run to stop"):
            stuck.result()
    assert deployed(stack) == ["kept", "spare"]


for part in os.environ["PARTS"].split():
    {"local": local, "inline": inline, "failures": failures}[part]()
assert not unreadable, unreadable
print("toured", flush=True)
# The cancelled program may still be calling a Windlass that has gone.
os._exit(0)

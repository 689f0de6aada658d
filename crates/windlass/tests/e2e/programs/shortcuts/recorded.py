"""Appends each of its registrations to a file, as it is sent. Of a stack trace it keeps the program's own frames."""

import json

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi import ResourceOptions, dynamic

monitor = pulumi.runtime.settings.get_monitor()
send = monitor.RegisterResource


def record(request):
    fields = MessageToDict(request)
    frames = fields.get("stackTrace", {}).get("frames", [])
    fields["stackTrace"] = [frame for frame in frames if "/project/__main__.py" in str(frame)]
    with open("sent", "a") as sent:
        sent.write(json.dumps(fields, sort_keys=True) + "\n")
    return send(request)


monitor.RegisterResource = record


class Provider(dynamic.ResourceProvider):
    def create(self, inputs):
        return dynamic.CreateResult("knob", inputs)


class Knob(dynamic.Resource):
    def __init__(self, name, inputs, options):
        super().__init__(Provider(), name, inputs, options)


class Panel(pulumi.ComponentResource):
    def __init__(self, name):
        super().__init__("shop:index:Panel", name)


inside = ResourceOptions(parent=Panel("panel"))
knobs = [Knob(f"knob{turns}", {"turns": turns, "code": pulumi.Output.secret("1234")}, inside) for turns in range(2)]
Knob("last", {"after": knobs[0].id}, inside.merge(ResourceOptions(protect=True, aliases=[pulumi.Alias("final")])))
pulumi.runtime.register_resource_transform(
    lambda args: pulumi.ResourceTransformResult({**args.props, "stamp": "seen"}, args.opts)
)
Knob("stamped", {}, ResourceOptions())
Panel("first")
Panel("second")

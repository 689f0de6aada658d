"""A provider of records, which takes part in previews, compares its settings, and takes no secrets."""

import sys
from pathlib import Path

from pulumi.provider.experimental import provider as p
from pulumi.provider.experimental.property_value import PropertyValue
from pulumi.provider.experimental.server import main

# The framework passes the verdict on settings to the wire as it is.
DIFF_SOME = 2


class Dns(p.Provider):
    def note(self, call):
        with Path("calls").open("a") as calls:
            calls.write(f"{call} in {self.zone}\n")

    def outputs(self, inputs):
        return {**inputs, "fqdn": PropertyValue(f"www.{self.zone}")}

    async def check_config(self, request):
        if "zone" not in request.new_inputs:
            return p.CheckResponse(failures=[p.CheckFailure("zone", "it is required")])
        return p.CheckResponse(inputs=request.new_inputs)

    async def diff_config(self, request):
        moved = request.old_state["zone"] != request.new_inputs["zone"]
        return p.DiffResponse(changes=DIFF_SOME, replaces=["zone"] if moved else [])

    async def configure(self, request):
        self.zone = request.args["zone"].value
        assert request.variables["dns:config:zone"] == self.zone
        return p.ConfigureResponse(supports_preview=True)

    async def check(self, request):
        assert not any(value.is_secret for value in request.new_inputs.values())
        return p.CheckResponse(inputs=request.new_inputs)

    async def diff(self, request):
        if request.old_state["ttl"] == request.new_inputs["ttl"]:
            return p.DiffResponse(changes=False)
        return p.DiffResponse(changes=True, diffs=["ttl"])

    async def create(self, request):
        self.note("preview" if request.preview else "create")
        return p.CreateResponse("" if request.preview else "www", self.outputs(request.properties))

    async def update(self, request):
        self.note("preview" if request.preview else "update")
        return p.UpdateResponse(self.outputs(request.news))

    async def delete(self, request):
        self.note("delete")


main(sys.argv[1:], "1.0.0", Dns())

"""Compares the FileDescriptorSet on standard input with the Pulumi SDK's, from each service down to each field."""

import json
import sys

from google.protobuf import descriptor_pb2, descriptor_pool, struct_pb2
from pulumi.runtime.proto import (
    callback_pb2,
    engine_pb2,
    errors_pb2,
    events_pb2,
    language_pb2,
    provider_pb2,
    resource_pb2,
    status_pb2,
)

differences = []
visited = set()


def compare_field(ours, theirs):
    # We keep some length-delimited fields as bytes, and open them ourselves.
    kept_as_bytes = ours.type == ours.TYPE_BYTES and theirs.type in (ours.TYPE_MESSAGE, ours.TYPE_STRING)
    enum_as_number = ours.type == ours.TYPE_INT32 and theirs.type == ours.TYPE_ENUM
    same_type = ours.type == theirs.type or kept_as_bytes or enum_as_number
    if ours.number != theirs.number or ours.is_repeated != theirs.is_repeated or not same_type:
        differences.append(ours.full_name)
    elif ours.message_type:
        compare_message(ours.message_type, theirs.message_type)
    elif ours.enum_type:
        numbers = {value.name: value.number for value in theirs.enum_type.values}
        differences.extend(value.name for value in ours.enum_type.values if numbers.get(value.name) != value.number)


def compare_message(ours, theirs):
    visited.add(ours.name)
    for field in ours.fields:
        if field.name in theirs.fields_by_name:
            compare_field(field, theirs.fields_by_name[field.name])
        else:
            differences.append(field.full_name)


pool = descriptor_pool.DescriptorPool()
files = descriptor_pb2.FileDescriptorSet.FromString(sys.stdin.buffer.read()).file
for file in files:
    pool.Add(file)

for module in (callback_pb2, engine_pb2, events_pb2, language_pb2, provider_pb2, resource_pb2):
    for service in module.DESCRIPTOR.services_by_name.values():
        for method in pool.FindServiceByName(service.full_name).methods:
            counterpart = service.methods_by_name[method.name]
            compare_message(method.input_type, counterpart.input_type)
            compare_message(method.output_type, counterpart.output_type)

# Callbacks carry these as bytes.
for kind in ("Transform", "TransformInvoke", "ResourceHook", "ErrorHook"):
    for name in (f"{kind}Request", f"{kind}Response"):
        compare_message(pool.FindMessageTypeByName(f"pulumirpc.{name}"), getattr(resource_pb2, name).DESCRIPTOR)

# A failed request carries these in its trailer.
for theirs in (
    status_pb2.Status,
    provider_pb2.ErrorResourceInitFailed,
    provider_pb2.ConfigureErrorMissingKeys,
    errors_pb2.InputPropertiesError,
):
    compare_message(pool.FindMessageTypeByName(f"pulumirpc.{theirs.DESCRIPTOR.name}"), theirs.DESCRIPTOR)
# So do the messages that hold a value.
compare_message(pool.FindMessageTypeByName("pulumirpc.Value"), struct_pb2.Value.DESCRIPTOR)

declared = {message.name for file in files for message in file.message_type}
json.dump({"differences": differences, "unvisited": sorted(declared - visited)}, sys.stdout)

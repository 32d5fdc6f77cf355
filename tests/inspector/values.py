"""Values as torch and other libraries pickle them, for the generator to encode."""

import io

import ptformat
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import Call, Global, Meta, tensor

DISTRIBUTED = "torch.distributed.tensor"


def zipped(value):
    return checkpoint(value).tobytes()


def legacy(value):
    ptformat.save(ptformat.load(zipped(value)), file := io.BytesIO(), container="legacy")
    return file.getvalue()


def instance(name, **attributes):
    return Call(Global(*name.rsplit(".", 1)), state=attributes, new=True)


def module(parameters=(), buffers=(), modules=(), **attributes):
    tables = {"_parameters": dict(parameters), "_buffers": dict(buffers), "_modules": dict(modules)}
    return instance("net.Layer", **tables, **attributes)


def wrapper(shape, **attributes):
    return Meta("float32", shape, subclass=Global("lib", "Wrapper"), state=attributes)


def dtensor(shape, local, placement, **options):
    mesh = instance("torch.distributed.device_mesh.DeviceMesh", _rank_map=tensor((2,), "int32"), _coordinate_on_dim=[1])
    placements = (instance(f"{DISTRIBUTED}.placement_types.{placement}", **options),)
    spec = instance(f"{DISTRIBUTED}._dtensor_spec.DTensorSpec", mesh=mesh, placements=placements)
    state = {"_local_tensor": local, "_spec": spec}
    return Meta("float32", shape, subclass=Global(DISTRIBUTED, "DTensor"), state=state)


def sharded_tensor(shape, shards, count):
    """`shards` are this rank's, by their offsets."""
    places = {corner: instance("torch.ShardMetadata", shard_offsets=list(corner)) for corner in shards}
    local = [instance("torch.Shard", tensor=shards[corner], metadata=places[corner]) for corner in shards]
    state = local, instance("torch.ShardedTensorMetadata", shards_metadata=[None] * count), None
    return Meta(
        "float32", shape, subclass=Global("torch.distributed._shard.sharded_tensor.api", "ShardedTensor"), state=state
    )


def zero3():
    weights = {"fc.w": tensor((0,)), "norm.mean": tensor((2,))}
    return {"module": weights, "param_shapes": [{"fc.w": (2, 3)}], "ds_version": "0.20.3"}

"""Shard indexes and NeMo archives, built around checkpoints that real torch wrote."""

import json
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.saving import WRITER, ramp, write
from recipes.drafts import Draft
from recipes.edits import gzipped, replaced, tar

INDEX = "pytorch_model.bin.index.json"
FIRST, SECOND = "pytorch_model-00001-of-00002.bin", "pytorch_model-00002-of-00002.bin"


def weights() -> dict[str, Any]:
    return {
        "embed.weight": ramp(3, 2),
        "block.bias": ramp(3, dtype=torch.float16, start=11),
        "head.weight": ramp(2, 3, start=21).t(),
    }


def cases() -> Iterator[Draft]:
    yield from _shards()
    yield from _nemo()


def _shards() -> Iterator[Draft]:
    tensors = weights()
    places = dict(zip(tensors, (FIRST, SECOND, FIRST), strict=True))

    def index(weight_map: Any, **more: Any) -> bytes:
        return json.dumps({**more, "weight_map": weight_map}, indent=2).encode()

    def shard(file: str, legacy: bool = False) -> bytes:
        return write({name: tensors[name] for name in places if places[name] == file}, legacy)

    files = {INDEX: index(places, metadata={"total_size": 54}), FIRST: shard(FIRST), SECOND: shard(SECOND)}
    base = Draft(
        "bundles/shards",
        "An index and two shards.",
        "bundles",
        "shards.weights",
        files,
        {"tensors": expectation(describe(tensors))["tensors"]},
        "shards",
        tags="shards",
        entry=INDEX,
        writer=WRITER,
        synthesised="The index was written from its layout.",
        read_by="the source of Hugging Face transformers; torch has no reader for the index",
    )
    yield base
    yield from _model_folders(base)
    renamed = {name: {FIRST: "a.pt", SECOND: "parts/b.pt"}[file] for name, file in places.items()}
    yield base.changed(
        "bundles/shards-other-names",
        "An index with no metadata, whose shards have other names, one in a subfolder.",
        "shards.weights",
        {INDEX: index(renamed), "a.pt": files[FIRST], "parts/b.pt": files[SECOND]},
        "",
    )
    yield replace(
        base.changed(
            "bundles/shards-legacy",
            "One shard is in the legacy container.",
            "shards.weights",
            files | {SECOND: shard(SECOND, legacy=True)},
            "",
        ),
        varies=True,
    )
    dotted = {name: file.replace("-00002-of-", "..2-of-") for name, file in places.items()}
    yield base.changed(
        "bundles/shards-two-dots",
        "A shard's name has two dots in a row, which lead nowhere.",
        "shards.weights bundle.path",
        {INDEX: index(dotted), FIRST: files[FIRST], dotted["block.bias"]: files[SECOND]},
        "",
    )
    spare = {"spare": ramp(2, start=41)}
    optional = [row | {"optional": True} for row in expectation(describe(spare))["tensors"]]
    for name, description, second, expect in (
        (
            "unlisted-entry",
            "A shard holds a tensor that the index does not list.",
            spare,
            {"tensors": (base.expect or {})["tensors"] + optional},
        ),
        (
            "stale-copy",
            "The second shard holds other values under a name that the index gives to the first.",
            {"embed.weight": ramp(3, 2, start=41)},
            base.expect,
        ),
    ):
        changed = files | {SECOND: write({"block.bias": tensors["block.bias"], **second})}
        draft = base.changed(f"bundles/shards-{name}", description, "shards.weights", changed, "")
        yield replace(draft, read_by=None, expect=expect).either(
            "The shard and the index disagree, and readers in use merge whole shards."
        )
    backwards = {name: tensors[name] for name in reversed(places)}
    yield replace(
        base.changed(
            "bundles/shards-index-order",
            "The index lists the tensors in an order that is neither the shards' nor the alphabet's.",
            "shards.weights",
            files | {INDEX: index({name: places[name] for name in backwards})},
            "",
        ),
        expect=expectation(describe(backwards)),
    )
    for name, description, rule, content in (
        (
            "shard-absolute-name",
            "A shard's name begins with a slash, and a file of that name lies beside the index.",
            "bundle.path",
            files | {INDEX: index(places | {"block.bias": f"/{SECOND}"})},
        ),
        (
            "shard-missing",
            "The second shard is not there.",
            "bundle.missing",
            {INDEX: files[INDEX], FIRST: files[FIRST]},
        ),
        (
            "shard-lacks-tensor",
            "The index names a tensor that no shard holds.",
            "shards.complete",
            files | {INDEX: index(places | {"tail.weight": SECOND})},
        ),
        ("shard-index-cut", "The index ends in the middle.", "shards.index", files | {INDEX: files[INDEX][:-40]}),
        ("shard-index-no-map", "The weight map is a list.", "shards.index", files | {INDEX: index(list(places))}),
    ):
        yield base.broken(f"bundles/{name}", description, rule, content, "One file was then changed.")
    outside = {
        f"model/{INDEX}": index(places | {"block.bias": f"../{SECOND}"}),
        f"model/{FIRST}": files[FIRST],
        SECOND: files[SECOND],
    }
    yield replace(
        base.broken(
            "bundles/shard-outside-folder",
            "The index names a shard in the folder above its own.",
            "bundle.path",
            outside,
            "One shard was moved.",
        ),
        entry=f"model/{INDEX}",
    )


def _model_folders(indexed: Draft) -> Iterator[Draft]:
    tensors = {"first.weight": ramp(2, 3), "second.weight": ramp(3, 2, start=11)}
    expect, how = (
        {"tensors": expectation(describe(tensors))["tensors"]},
        "The folder was laid out as transformers does.",
    )
    base = replace(indexed, expect=expect, entry=None, read_by=None, synthesised=how)
    places = dict(zip(tensors, (FIRST, SECOND), strict=True))
    shards = {file: write({name: tensors[name]}) for name, file in places.items()}
    stale = {file: write({name: -tensors[name]}) for name, file in places.items()}
    stale[INDEX] = json.dumps({"weight_map": places}).encode()
    for name, description, others in (
        ("model-folder", "pytorch_model.bin, beside the state of training.", {"optimizer.pt": write({"m": ramp(2)})}),
        ("model-folder-stale-index", "pytorch_model.bin, beside an index and shards of other values.", stale),
    ):
        content = {"pytorch_model.bin": write(tensors), **others}
        draft = base.changed(f"bundles/{name}", description, "shards.whole-file", content, "")
        yield replace(draft, container="none", tags="").either("A folder that is not sharded need not be read.")
    numbered = base.changed(
        "bundles/shards-no-index", "Two shards of two, and no index.", "shards.numbered", shards, ""
    )
    yield numbered.either("transformers does not read shards without their index.")
    for name, description, rule, content in (
        ("one-missing", "The first of two shards, and no index.", "bundle.missing", {FIRST: shards[FIRST]}),
        (
            "same-names",
            "Two numbered files with the same names in them.",
            "shards.numbered",
            shards | {SECOND: stale[FIRST]},
        ),
    ):
        yield numbered.broken(f"bundles/shards-no-index-{name}", description, rule, content, "")


def _nemo() -> Iterator[Draft]:
    tensors, config = weights(), {"./model_config.yaml": b"sample_rate: 16000\n"}
    members = config | {"./model_weights.ckpt": write(tensors)}
    base = Draft(
        "bundles/nemo",
        "A NeMo archive: a tar of a configuration and a checkpoint.",
        "bundles",
        "nemo.weights",
        tar(members),
        expectation(describe(tensors)),
        "nemo",
        tags="nemo",
        suffix=".nemo",
        writer=WRITER,
        synthesised="The tar was built from its layout.",
        read_by="the source of NeMo; torch has no reader for the archive",
    )
    yield base
    packed = base.changed(
        "bundles/nemo-gzipped",
        "A gzipped NeMo archive, as older releases wrote.",
        "nemo.gzip",
        gzipped(tar(members, tarfile.GNU_FORMAT)),
        "",
    )
    yield packed
    halves = base.data[:2048], base.data[2048:]
    for name, description, rules, content in (
        (
            "gzip-two-members",
            "The gzip file has two members, as parallel compressors write it.",
            "nemo.gzip",
            b"".join(map(gzipped, halves)),
        ),
        (
            "bare-names",
            "The members' names do not begin with ./.",
            "nemo.weights",
            tar({name.removeprefix("./"): data for name, data in members.items()}),
        ),
        (
            "other-checkpoint",
            "Another .ckpt member lies before the weights.",
            "nemo.weights",
            tar({"./encoder_model_weights.ckpt": write({"embed.weight": ramp(3, 2, start=41)})} | members),
        ),
    ):
        yield base.changed(f"bundles/nemo-{name}", description, rules, content, "")
    content = tar(config | {"./model_weights.ckpt": write(tensors, legacy=True)})
    description = "The weights are in the legacy container."
    yield replace(base.changed("bundles/nemo-legacy", description, "nemo.weights", content, ""), varies=True)
    long_name, vocabulary = f"{'0123456789abcdef' * 6}_vocabulary.txt", b"<unk>\nthe\n"
    content = tar(members | {f"./{long_name}": vocabulary})
    description = "A member's name is too long for its header, and is given in a PAX record."
    yield replace(
        base.changed("bundles/nemo-long-name", description, "nemo.weights container.resource", content, ""),
        resource=long_name,
        expect=expectation(describe(vocabulary)),
    )
    ranks = {"mp_rank_00": {"weight": ramp(2, 2)}, "mp_rank_01": {"weight": ramp(2, 2, start=11)}}
    split = tar(config | {f"./{rank}/model_weights.ckpt": write(value) for rank, value in ranks.items()})
    yield replace(
        base.changed(
            "bundles/nemo-second-rank",
            "The second rank of a model that is split between two.",
            "nemo.weights",
            split,
            "",
        ),
        resource="mp_rank_01/model_weights.ckpt",
        expect=expectation(describe(ranks["mp_rank_01"])),
    )
    content = tar(config | {f"./{rank}/model_weights.ckpt": write(ranks[rank]) for rank in reversed(ranks)})
    description = "The second rank lies before the first."
    unsorted = base.changed("bundles/nemo-ranks-unsorted", description, "nemo.weights", content, "")
    unsorted = replace(unsorted, expect=expectation(describe(ranks)))
    yield unsorted.either("The weights of a model that is split among processes are an optional form.")
    yield unsorted.broken(
        "bundles/nemo-header-damaged",
        "The header of the last rank fails its checksum, so that the archive seems to end before it.",
        "tar.archive",
        replaced(content, b"./mp_rank_00", b"./mp_rank_0\xb0"),
        "One bit was then changed.",
    )
    yield base.broken(
        "bundles/nemo-no-weights", "The archive holds only the configuration.", "nemo.weights", tar(config), ""
    )
    yield base.broken(
        "bundles/nemo-cut", "The archive ends inside the checkpoint.", "tar.archive", base.data[:2000], ""
    )
    yield packed.broken(
        "bundles/nemo-gzip-cut",
        "The gzip stream ends in the middle.",
        "container.compressed nemo.gzip",
        packed.data[: len(packed.data) // 2],
        "",
    )

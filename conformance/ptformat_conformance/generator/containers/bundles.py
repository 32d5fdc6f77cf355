"""What checkpoints arrive in: shards with an index, and NeMo archives."""

import gzip
import json
from dataclasses import dataclass
from typing import Any

from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.tar import Tar
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import Storage, Tensor

INDEX = "pytorch_model.bin.index.json"
SHARD_WORDS = ("encoder.pt", "decoder weights.bin", "head")


@dataclass
class Shards:
    index: dict[str, Any]
    shards: dict[str, bytes]
    spelling: str

    def files(self) -> dict[str, bytes]:
        indent = None if self.spelling == "compact" else 2
        index = json.dumps(self.index, indent=indent, ensure_ascii=self.spelling != "unescaped")
        return {INDEX: index.encode()} | self.shards


def require_weights(value: Any, container: str) -> None:
    if type(value) is not dict or not all(type(k) is str and isinstance(v, Tensor) for k, v in value.items()):
        raise ValueError(f"the value of {container} is a plain dict of dense tensors under text keys")


def shards(value: Any, style: Style | None = None) -> Shards:
    style = style or Style(Encoding("shards"))
    require_weights(value, "a shard index")
    count, naming = int(style.take("shard_count", "2")), style.take("shard_names")
    names = [f"pytorch_model-{number:05}-of-{count:05}.bin" for number in range(1, count + 1)]
    names = {"words": list(SHARD_WORDS), "reversed": names[::-1]}.get(naming, names)
    # Tensors that share a storage go into one shard, or they would no longer share it.
    homes: dict[Storage, str] = {}
    weight_map = {name: homes.setdefault(tensor.storage, names[len(homes) % count]) for name, tensor in value.items()}
    files = {
        file: checkpoint({name: value[name] for name in value if weight_map[name] == file}, style).tobytes()
        for file in dict.fromkeys(weight_map.values())
    }
    spelling = style.take("shard_index")
    metadata = {} if spelling == "no-metadata" else {"metadata": {"total_size": sum(len(s.data) for s in homes)}}
    return Shards(metadata | {"weight_map": weight_map}, files, spelling)


def nemo(value: Any, style: Style | None = None) -> bytes:
    style = style or Style(Encoding("nemo"))
    folder = "" if style.take("nemo_names") == "bare" else "./"
    members = {"model_config.yaml": b"name: drawn\n", "model_weights.ckpt": checkpoint(value, style).tobytes()}
    data = Tar({folder + name: member for name, member in members.items()}).tobytes()
    return gzipped(data) if style.take("nemo_wrapping") == "gzip" else data


def gzipped(data: bytes) -> bytes:
    """The tenth byte names the writer's system. It is always Unix here, so that a seed draws one file everywhere."""
    packed = gzip.compress(data, mtime=0)
    return packed[:9] + b"\x03" + packed[10:]

"""The allow lists of an anonymous file: names that are torch's, NumPy's or Python's, and so are nobody's own.

Each is listed in full. A package's name proves nothing: a user's module can be called `code`, or be put into `torch`.
"""

import re

from ptformat.naming import MODULE_TABLES
from ptformat.tensors.dtypes import STORAGE_CLASSES
from ptformat.tensors.early import CLASSES as EARLY_CLASSES
from ptformat_inspector.plain_data import KNOWN


def _in_each_rank(*names: str) -> str:
    return " ".join(f"{name}{rank}d" for name in names for rank in (1, 2, 3))


_LAYERS = {
    "activation": "CELU ELU GELU GLU Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid LogSoftmax Mish "
    "MultiheadAttention PReLU ReLU ReLU6 SELU SiLU Sigmoid Softmax Softplus Tanh Threshold",
    "batchnorm": _in_each_rank("BatchNorm") + " SyncBatchNorm",
    "container": "ModuleDict ModuleList ParameterDict ParameterList Sequential",
    "conv": _in_each_rank("Conv", "ConvTranspose"),
    "dropout": _in_each_rank("Dropout") + " AlphaDropout Dropout",
    "flatten": "Flatten Unflatten",
    "instancenorm": _in_each_rank("InstanceNorm"),
    "linear": "Bilinear Identity Linear NonDynamicallyQuantizableLinear",
    "loss": "BCELoss BCEWithLogitsLoss CTCLoss CrossEntropyLoss KLDivLoss L1Loss MSELoss NLLLoss SmoothL1Loss",
    "module": "Module",
    "normalization": "GroupNorm LayerNorm LocalResponseNorm RMSNorm",
    "padding": _in_each_rank("ConstantPad", "ReflectionPad", "ReplicationPad", "ZeroPad"),
    "pixelshuffle": "PixelShuffle PixelUnshuffle",
    "pooling": _in_each_rank("AdaptiveAvgPool", "AdaptiveMaxPool", "AvgPool", "MaxPool"),
    "rnn": "GRU GRUCell LSTM LSTMCell RNN RNNCell",
    "sparse": "Embedding EmbeddingBag",
    "transformer": "Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer",
    "upsampling": "Upsample",
}
# Beside those that are known to be plain data.
_NAMES = {
    "builtins": "getattr object.__new__",
    "copyreg": "__newobj__ __newobj_ex__ _reconstructor",
    "functools": "partial",
    **dict.fromkeys(("pathlib", "pathlib._local"), "PurePosixPath PureWindowsPath WindowsPath"),
    **dict.fromkeys(("dill._dill", "dill.dill"), "_create_array _load_type"),
    "numpy": "matrix recarray record",
    **dict.fromkeys(("numpy.ma", "numpy.ma.core"), "MaskedArray _mareconstruct"),
    "numpy.rec": "recarray",
    "torch": " ".join(["ScriptObject", "_TorchCompileWrapper", *STORAGE_CLASSES]),
    "torch._C": "Generator",
    "torch._dynamo.eval_frame": "OptimizeContext OptimizedModule",
    "torch._tensor": "Tensor",
    "torch.ao.nn.quantized.modules.linear": "Linear LinearPackedParams",
    "torch.distributed._shard.metadata": "ShardMetadata",
    "torch.distributed._shard.sharded_tensor.api": "ShardedTensor",
    "torch.distributed._shard.sharded_tensor.metadata": "MEM_FORMAT_ENCODING ShardedTensorMetadata TensorProperties",
    "torch.distributed._shard.sharded_tensor.shard": "Shard",
    "torch.distributed._shard.sharding_spec.chunk_sharding_spec": "ChunkShardingSpec",
    "torch.distributed.remote_device": "_remote_device",
    "torch.fx._symbolic_trace": "Tracer",
    "torch.fx.graph_module": "reduce_graph_module",
    "torch.nn.parallel.data_parallel": "DataParallel",
    "torch.nn.utils.prune": "L1Unstructured",
    "torch.storage": "_load_from_bytes",
    **{f"torch.nn.modules.{module}": names for module, names in _LAYERS.items()},
}
GLOBALS = KNOWN.union(EARLY_CLASSES, (f"{module}.{name}" for module, names in _NAMES.items() for name in names.split()))
# Words that a loader acts on, or that every module has. They also stay between the dots of a longer name.
WORDS = {
    *("storage", "module", "latin1", "latin-1", "__new__", "state_dict", "_metadata", "version", "training"),
    *("conj", "neg", "values", "offsets", "lengths", "requires_grad", "_ragged_idx", "_metadata_cache"),
    *("_values", "_offsets", "_lengths", "min_seqlen", "max_seqlen", "__main__", "__torch__"),
    *("_non_persistent_buffers_set", "_backward_hooks", "_forward_hooks", "_forward_pre_hooks", *MODULE_TABLES),
    *STORAGE_CLASSES,
}
LAYOUTS = {"torch.strided", "torch.jagged", *(f"torch.sparse_{kind}" for kind in ("coo", "csr", "csc", "bsr", "bsc"))}
DEVICE = re.compile(r"(cpu|cuda|meta|mps|xpu|hpu|mtia|xla|npu|maia|privateuseone)(?::([0-9]{1,9}))?")
SCRIPT_TYPE = re.compile(r"(Dict|List)\[(Dict|List|Tuple|Optional|Tensor|Any|str|int|float|bool|[\[\], ]){1,40}")
NUMPY_CODE = re.compile(r"[biufcSUVOMm][0-9]{1,9}")
NUMPY_UNITS = {b"Y", b"M", b"W", b"D", b"h", b"m", b"s", b"ms", b"us", b"ns", b"ps", b"fs", b"as", b"generic"}
# They say no more than a flag does.
INTEGERS = (-1, 0, 1)
SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle", ".tar", ".zip", ".gz")

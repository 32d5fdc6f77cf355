"""pt-safe-loader claims zip checkpoints, and returns one state dict."""

from importlib.metadata import version

from pt_loader import PtCheckpoint

PTFORMAT_DECLARATION = {
    "name": "pt-safe-loader",
    "version": version("pt-safe-loader"),
    "profiles": ["core", "ecosystem", "published", "zip", "tensors", "pickle", "safety"],
    "reach": "root",
    "conversions": ["exact-widening"],
}


def load(path: str, root_key: str | None = None) -> object:
    return PtCheckpoint.load(path, state_dict_root_key=root_key).state_dict(backend="numpy")

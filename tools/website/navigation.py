"""The order of the pages in the sidebar."""

from collections.abc import Collection

from specification.rules import BASIC_CHAPTERS

SECTIONS = {
    "Start": "docs/open docs/install docs/diagnosis docs/library",
    "Test a loader or writer": "docs/write-a-loader docs/scoring docs/adapters docs/writers docs/ci docs/fuzzing",
    "Results and cases": "docs/matrix docs/cases docs/corpus",
    "Specification": " ".join(f"spec/{chapter}" for chapter in BASIC_CHAPTERS),
    "More values": "spec/special-tensors spec/numpy-values spec/early-tensors",
    "More containers": "spec/bare-pickle spec/torchscript spec/package spec/shards spec/nemo spec/export "
    "spec/distributed spec/model-json spec/tar spec/flat",
    "Appendices": "spec/edge-cases spec/departures spec/releases spec/rules",
    "Project": "docs/changelog docs/measurements docs/contributing docs/security",
}
CATCH_ALL = {"docs": "Project", "spec": "More containers"}


def toctrees(pages: Collection[str]) -> str:
    """A page that no section names goes in the catch-all of its folder, so that none is out of reach."""
    sections = {caption: names.split() for caption, names in SECTIONS.items()}
    named = {name for names in sections.values() for name in names}
    present = [path.removesuffix(".md") for path in pages]
    for folder, caption in CATCH_ALL.items():
        sections[caption] += [name for name in present if name.startswith(f"{folder}/") and name not in named]
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n" + "\n".join(listed) + "\n```\n"
        for caption, names in sections.items()
        if (listed := [name for name in names if name in present])
    )

"""checkpoint.md: what `torch.save` writes by default: a zip with one pickle, and a record for each storage."""

from typing import Any

from ptformat.containers.archive import Archive
from ptformat.containers.base import Container, Context
from ptformat.pickle.calls import Persistent, Reconstructors, no_persistent_ids


class Zipped(Container):
    """A container that is made of an archive's records."""

    def __init__(self, archive: Archive, context: Context) -> None:
        self.archive, self.context = archive, context

    def unpickle_record(
        self,
        name: str,
        persistent: Persistent = no_persistent_ids,
        own: Reconstructors | None = None,
        binary_text: bool = False,
    ) -> Any:
        member = self.archive.member(name, "checkpoint.pickle")
        self.context.limits.enforce_pickle_size(member.size, member.stored_size)
        self.context.budget.allow_for_inflated(max(0, member.size - member.stored_size))
        record = self.archive.open(member)
        record.verify()
        return self.unpickle(name, record, persistent, own, binary_text)[0]


class Checkpoint(Zipped):  # Rules checkpoint.other-records, checkpoint.version
    """It reads no record that it does not need, not even `version`."""

    name = "checkpoint"

    def load(self) -> Any:
        return self.unpickle_record("data.pkl", self.context.storages_class(self.archive, self._record_name).resolve)

    def _record_name(self, key: str) -> str:  # Rules checkpoint.storage-key, checkpoint.early-dialect
        early_dialect = f"data/{key}" not in self.archive and f"tensors/{key}" in self.archive
        return f"tensors/{key}" if early_dialect else f"data/{key}"

"""Finding records: the folder, the order of members, and members that only look like the ones needed."""

import bz2
from collections.abc import Iterator

from ptformat_conformance.generator.containers.checkpoint import DECOY
from ptformat_conformance.generator.model import tensor
from ptformat_inspector.encoders.zip_builder import Archive, Member
from recipes.drafts import Draft
from recipes.synthesised.making import LAST, OTHER_DATA, Edit, inserting, made, on_every_member, setting
from recipes.synthesised.zip_layouts import laid_out

LOOKUP, OTHERS, IRREGULAR = "zip.lookup", "checkpoint.other-records zip.lookup", "zip.irregular"


def cases() -> Iterator[Draft]:
    yield from _folders()
    yield from _orders()
    yield from _look_alikes()
    yield from _irregular()


def in_folder(folder: str) -> Edit:
    def edit(archive: Archive) -> None:
        for member in archive.members:
            member.name = folder + member.name.partition("/")[2]

    return edit


def moving(record: str, position: int) -> Edit:
    def edit(archive: Archive) -> None:
        member = archive[record]
        archive.remove(record)
        archive.members.insert(position, member)

    return edit


def _folders() -> Iterator[Draft]:
    rule = "zip.prefix"
    for name, description, folder in (
        ("with-spaces", "has spaces and brackets", "my model (1)"),
        ("with-pattern-characters", "has characters that patterns treat specially", "loss=0.25+[a]*$"),
        ("unicode", "is not ASCII", "模型-é"),
        ("capitals", "has capital letters", "BestModel"),
        ("long", "is longer than 255 bytes", "checkpoint-" * 28),
        ("empty", "is empty, so that every name begins with a slash", ""),
        ("named-like-pickle", "is data.pkl", "data.pkl"),
        ("named-like-constants", "is constants.pkl, though this is no TorchScript archive", "constants.pkl"),
    ):
        yield laid_out(f"folder-{name}", f"The folder's name {description}.", rule, in_folder(f"{folder}/"))
    unflagged = on_every_member(local={"flags": 8}, central={"flags": 8})
    description = "Names are UTF-8 without the flag that says so."
    yield laid_out("folder-unflagged-utf8", description, rule, unflagged, in_folder("modèle/"))
    draft = laid_out("folder-not-utf8", "The folder's name is Latin-1.", rule, unflagged, in_folder("mod\udce8le/"))
    yield draft.either("Names have to be UTF-8, though no record's own name is in doubt.")


def _orders() -> Iterator[Draft]:
    yield laid_out("order-reversed", "The members are in reverse order.", LOOKUP, order="reversed")
    yield laid_out("order-sorted", "The members are sorted by name.", LOOKUP, order="sorted")
    description = "The directory lists the members in another order than they lie in."
    yield laid_out("order-of-directory", description, LOOKUP, lambda a: setattr(a, "directory", a.members[::-1]))
    yield laid_out("pickle-last", "The pickle comes after its storages.", LOOKUP, moving("data.pkl", LAST))
    yield laid_out("version-first", "The version comes first, as in early archives.", LOOKUP, moving("version", 0))
    yield laid_out(
        "storage-first", "The first member lies in a subfolder.", f"zip.prefix {LOOKUP}", moving("data/0", 0)
    )
    description = "Two storages of one length have changed places, so .format_version is stale."
    yield laid_out("storages-swapped", description, f"{LOOKUP} checkpoint.storage-key", moving("data/0", 5))
    yield laid_out("names-in-capitals", "The records' names are in capitals.", LOOKUP, case="upper")
    yield laid_out(
        "directory-entries", "Folders have entries of their own, as zip -r gives them.", OTHERS, strays="folders"
    )
    value = {f"t{number}": tensor((1,), "int16", number) for number in range(260)}
    yield made("zip/260-storages", "More members than one byte can count.", f"zip.directory {LOOKUP}", value)


def _look_alikes() -> Iterator[Draft]:
    for name, description, record, data in (
        ("pickle-in-subfolder", "A subfolder has a data.pkl of its own", "old/data.pkl", DECOY),
        ("pickle-name-ending", "The name metadata.pkl ends like the pickle's", "metadata.pkl", DECOY),
        ("pickle-name-beginning", "The name data.pkl.bak begins like the pickle's", "data.pkl.bak", DECOY),
        ("storage-in-subfolder", "A subfolder has a data/0 of its own", "old/data/0", OTHER_DATA),
        ("storage-name-beginning", "The name data/10 begins like data/1", "data/10", OTHER_DATA),
        ("storage-leaf-name", "There is a tensors/0, as release 1.4 wrote, beside data/0", "tensors/0", OTHER_DATA),
        ("byteorder-in-subfolder", "A subfolder has a byteorder that says big", "extra/byteorder", b"big"),
    ):
        # One on each side, whichever match a loader prefers.
        before = inserting(0, f"archive/{record}", data)
        after = inserting(LAST, f"archive/{_second_name(record)}", data)
        yield laid_out(
            f"stray-{name}", f"{description}, ahead of the real one; a like one follows.", OTHERS, before, after
        )
    for name, record in (("constants", "extra/constants.pkl"), ("model-json", "model.json")):
        description = f"A stray {record} does not make this a TorchScript archive."
        yield laid_out(
            f"stray-{name}", description, f"{OTHERS} container.content", inserting(LAST, f"archive/{record}", b"{}")
        )
    edit = inserting(LAST, "archive/notes.txt", b"notes", method=12, packed=bz2.compress(b"notes"))
    yield laid_out("stray-bzip2", "A record that is not needed is compressed with bzip2.", f"{OTHERS} zip.method", edit)

    def stale(archive: Archive) -> None:
        archive.directory = list(archive.members)
        archive.members.insert(1, Member("archive/data/0", OTHER_DATA))

    description = "An older data/0 is still in the file, but no longer in the directory."
    yield laid_out("member-not-in-directory", description, LOOKUP, stale)


def _second_name(record: str) -> str:
    seconds = {
        "metadata.pkl": "olddata.pkl",
        "data.pkl.bak": "data.pkl~",
        "data/10": "data/11",
        "tensors/0": "tensors/1",
    }
    return seconds.get(record, f"more/{record}")


def _irregular() -> Iterator[Draft]:
    outside = "torch refuses an archive with a member outside its folder."
    for name, description, edit in (
        (
            "macos-last",
            "macOS has added __MACOSX/ at the end.",
            inserting(LAST, "__MACOSX/archive/._data.pkl", b"\0\5\26\7"),
        ),
        (
            "macos-first",
            "macOS has added __MACOSX/ at the start.",
            inserting(0, "__MACOSX/archive/._data.pkl", b"\0\5\26\7"),
        ),
        ("file-outside-folder", "A README lies outside the folder.", inserting(LAST, "README", b"weights")),
        ("second-folder", "A second folder has a data/0 too.", inserting(1, "archive2/data/0", OTHER_DATA)),
    ):
        yield laid_out(name, description, f"{IRREGULAR} zip.prefix", edit).either(outside)
    draft = laid_out(
        "no-folder", "The records lie at the top of the archive.", f"{IRREGULAR} zip.prefix", in_folder("")
    )
    yield draft.either("torch needs a folder.")
    renamed = "The local header and the directory disagree; torch goes by the directory."
    edit = setting("data/0", local_name="archive/data/zero")
    yield laid_out("local-name-longer", "A local name is longer than the directory's.", IRREGULAR, edit).either(renamed)
    edits = setting("data/0", local_name="archive/data/1"), setting("data/1", local_name="archive/data/0")
    yield laid_out("local-names-swapped", "Two local headers have each other's names.", IRREGULAR, *edits).either(
        renamed
    )
    edits = inserting(LAST, "archive/notes", b"one"), inserting(LAST, "archive/notes", b"two")
    draft = laid_out(
        "duplicate-not-needed", "A record that is not needed appears twice.", f"{OTHERS} zip.duplicate", *edits
    )
    yield draft.either("Some zip libraries refuse any archive with a repeated name.")

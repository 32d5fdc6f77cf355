import gzip
import io
import json
import re
import tarfile

from ptformat.containers.nemo import CONFIG
from tests.spec.chapter import codes
from tests.spec.members import ZIP, case, check_table, is_checkpoint, matching, members, read, saved, without

SHARDED = {
    name.removeprefix("weights/"): data for name, data in matching("weights/", members("bundles/nemo-2")).items()
}
DISTRIBUTED = without(SHARDED, "common.pt", "metadata.json")


def read_tar(files, resource=None):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return read(stream.getvalue(), resource)


def below(folder, files):
    return {folder + name: data for name, data in files.items()}


def test_the_members_are_those_of_the_cases(chapter):
    archives = [members(f"bundles/{name}") for name in ("nemo", "nemo-common", "nemo-2", "nemo-long-name")]
    contents = {
        "The configuration": lambda data: re.fullmatch(rb"\w+: \d+\n", data),
        "The state dict": is_checkpoint,
        "In its place": lambda data: data in archives[1].values(),
        "NeMo 2's": lambda data: data in archives[2].values(),
        "Tokenizers": lambda data: not is_checkpoint(data),
    }
    check_table(chapter.table("Member"), archives, contents)
    suffix, prefix = chapter.says("A `<>` file is"), chapter.says("a leading `<>` is not")
    assert case("bundles/nemo").path.suffix == suffix
    assert read_tar({prefix + chapter.says("read the member `<>` of"): saved([1])}) == [1]


def test_the_weights_and_the_resources(chapter):
    weights = chapter.says("read the member `<>` of")
    assert read_tar({weights: saved([1])}) == [1]
    for name in chapter.says("the value of each `<>` and `<>`, and"):
        assert read_tar({weights: saved([1]), f"a/{name}": saved([2])}, f"a/{name}") == [2]
    folder, name = chapter.says("folders such as `<>` each hold a `<>`,")
    assert folder + name in members("bundles/nemo-all-ranks")
    assert folder.rstrip("/") == next(iter(read(case("bundles/nemo-all-ranks").path)))
    assert read(gzip.compress(saved([1]))[:-12]) == chapter.says("gzipped file falls under {rule}`<>`")


def test_the_files_of_sharded_weights(chapter):
    field, backend, other = codes(chapter.table("File")[-1][1])
    contents = {
        "[distributed checkpoint]": lambda data: data.startswith(ZIP) or b"state_dict_metadata" in data,
        "A checkpoint of a dict": lambda data: is_checkpoint(data) and isinstance(read(data), dict),
        "Its field": lambda data: json.loads(data)[field] == backend,
    }
    check_table(chapter.table("File"), [SHARDED], contents)
    files = {"common.pt": saved({}), "metadata.json": json.dumps({field: other}).encode()}
    assert read_tar(files) == chapter.says("Another backend falls under {rule}`<>`")
    assert other.encode() in members("bundles/nemo-2-only-common")["weights/metadata.json"]


def test_which_folder_has_the_sharded_weights(chapter):
    *folders, common, backends, count, enough = chapter.says(
        "the first of `<>`, `<>` and the top that has both `<>` and `<>`. In the first {}, a `<>` is enough"
    )
    folders.append("")
    for first in range(len(folders)):
        files = {}
        for folder in folders[first:]:
            files |= below(folder, DISTRIBUTED | {backends: SHARDED[backends], common: saved({"in": folder})})
        assert read_tar(files)["in"] == folders[first]
        alone = below(folders[first], DISTRIBUTED) | {CONFIG: b""}
        assert isinstance(read_tar(alone), dict) == (first < count)
        assert read_tar(without(alone, folders[first] + enough)) == "nemo.weights"


def test_what_the_common_file_has_to_be(chapter):
    common, backends = chapter.says("dotted names. `<>` can be absent only if `<>` is too")
    assert read_tar(below("weights/", without(SHARDED, common))) == "bundle.missing"
    assert isinstance(read_tar(below("weights/", without(SHARDED, common, backends))), dict)
    assert read_tar(SHARDED | {chapter.says("refuse a `<>` that is not a dict"): saved([])}) == "nemo.sharded"
    assert read_tar(SHARDED | {chapter.says("checkpoint and `<>`, in one"): saved({"added": 1})})["added"] == 1


def test_the_order_of_ranks(chapter):
    value = read_tar({CONFIG: b"", "b/model_weights.ckpt": saved([]), "a/model_weights.ckpt": saved([])})
    assert (list(value) == ["a", "b"]) == (chapter.says("by the folder's name, <>.") == "sorted")


def test_the_compression(chapter):
    method = {"gzip": "gz", "bzip2": "bz2"}[chapter.says("releases compress with <>.")]
    with tarfile.open(case("bundles/nemo-gzipped").path, f"r:{method}") as tar:
        assert f"./{CONFIG}" in tar.getnames()

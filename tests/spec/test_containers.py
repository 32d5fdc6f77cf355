"""What containers.md says outside its tables is what the reference does."""

from importlib import import_module

from ptformat.files.holders import CHECKPOINT_SUFFIXES
from tests.spec.chapter import codes
from tests.spec.container_files import case, content, outcome, records, zipped


def test_the_names_of_checkpoints(chapter):
    assert set(codes(chapter.says("The extensions <> are each used"))) <= set(CHECKPOINT_SUFFIXES)
    assert sorted(codes(chapter.says("whose names end in <>. They are"))) == sorted(CHECKPOINT_SUFFIXES)


def test_the_state_of_training_is_not_the_value(chapter):
    names = codes(chapter.says("Trainer puts <>, beside weights"))
    for name in names:
        assert outcome(zipped({name: content("core/one-tensor"), "model.safetensors": b""})) == "container.unknown"
        assert outcome(zipped({name: content("core/one-tensor")})) == outcome(content("core/one-tensor"))


def test_the_compression_of_nemo(chapter):
    method = chapter.says("NeMo archive](nemo.md) is in <>.")
    assert import_module(method).decompress(content("bundles/nemo-gzipped"))[257:262] == b"ustar"
    assert case("bundles/nemo-gzipped").verdict == "load"


def test_a_file_with_two_readings(chapter):
    both = records("package/package-with-a-checkpoint-of-other-data-in-it")
    pickle, storage = chapter.says("has both `<>` and `<><key>`")
    assert pickle in both
    assert any(name.startswith(storage) and name.removeprefix(storage).isdigit() for name in both)

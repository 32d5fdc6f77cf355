import pytest

from specification.rules import read_chapters
from tests.spec.chapter import Chapter


@pytest.fixture(scope="module")
def chapter(request):
    """That of `test_pickle_machine.py` is `spec/pickle-machine.md`."""
    return Chapter(read_chapters()[request.path.stem.removeprefix("test_").replace("_", "-")])

"""`ptformat rule`."""

import re

import pytest

from ptformat_conformance.cli.main import main
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.corpus import frozen_corpus
from specification.rules import read_rules

CHAPTER = """\
````{rule} new.rule
:kind: read
:basis: source
:source: torch@v2.14.1 torch/serialization.py _load; cpython@v3.13.0 Lib/pickle.py _Unpickler.load
:untested: No file can show it.

A loader MUST
do it.

See [the
limits](limits.md#depth) and {rule}`zip.crc`.

```text
S[i](j)
```
````
"""


def test_a_rule_is_printed_whole_with_its_sources(capsys, monkeypatch):
    monkeypatch.setattr(frozen_corpus(), "rules", read_rules({"new": CHAPTER}))
    assert main(["rule", "new.rule"]) == 0
    assert capsys.readouterr().out.split("\n\n") == [
        "new.rule (kind: read, basis: source), in spec/new.md",
        "A loader MUST do it.",
        "See the\nlimits and `zip.crc`.",
        "S[i](j)",
        "Sources:\n"
        "  torch@v2.14.1 torch/serialization.py _load\n"
        "    https://github.com/pytorch/pytorch/blob/v2.14.1/torch/serialization.py\n"
        "  cpython@v3.13.0 Lib/pickle.py _Unpickler.load\n"
        "    https://github.com/python/cpython/blob/v3.13.0/Lib/pickle.py",
        "Not tested: No file can show it.\n",
    ]


@pytest.mark.parametrize(("rule", "corpus"), [("tensor.strides", frozen_corpus), ("writer.tensor", writer_corpus)])
def test_it_lists_the_cases_and_their_profiles(capsys, rule, corpus):
    assert main(["rule", rule]) == 0
    output, cases = capsys.readouterr().out, [case for case in corpus().cases() if rule in case.data["rules"]]
    assert cases and re.findall(r"(?m)^  (\S+/\S+) \(", output) == [case.id for case in cases]
    assert f"Profiles: {cases[0].profile}" in output


@pytest.mark.parametrize(
    ("asked", "advice"),
    [
        ("tensor.stride", "did you mean tensor.strides"),
        ("CRC", "zip.crc"),
        ("tesnor.offset", "did you mean tensor.offset"),
        ("\x1b[2J", "an id is such as"),
    ],
)
def test_an_unknown_id_gets_near_matches(capsys, asked, advice):
    assert main(["rule", asked]) == 2
    output = capsys.readouterr()
    assert not output.out and advice in output.err and "\x1b" not in output.err

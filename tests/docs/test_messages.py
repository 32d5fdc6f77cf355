"""The table of torch's messages in the manual, against what each release of torch was recorded to say."""

import json
import re
from collections import Counter

import pytest

from specification.rules import PROJECT

COMMON = 5
"""How many valid files, or files with a damaged container, make a message common."""
RECORDS = [json.loads(file.read_bytes())["cases"] for file in (PROJECT / "corpus" / "torch-releases").glob("*.json")]
PAGE = (PROJECT / "docs" / "diagnosis.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("| Message | Cause | What to do | Rule and examples |\n")[2].partition("\n\n")[0]
ROWS = [line.strip("| ").split(" | ") for line in TABLE.splitlines()[1:]]


def messages(row):
    quoted = [text for text in re.findall("`([^`]+)`", row[0]) if text != "weights_only=False"]
    return [re.compile(".*".join(map(re.escape, text.split(" ... ")))) for text in quoted]


def recorded(cases, mode):
    return [record[case].get(mode, "") for record in RECORDS for case in cases]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0].split("`")[1])
def test_a_rows_examples_give_its_messages(row):
    cases = re.findall(r"`([a-z-]+/[^`]+)`", row[3])
    for message in messages(row):
        if not any(map(message.search, recorded(cases, "default"))):
            assert any(map(message.search, recorded(cases, "plain"))), message
            assert "weights_only=False" in row[0], message
    for case in cases:
        said = "\n".join(recorded([case], "default") + recorded([case], "plain"))
        assert any(message.search(said) for message in messages(row)), case


def test_every_common_message_has_a_row():
    # The first row only leads on to the others.
    known = [message for row in ROWS[1:] for message in messages(row)]
    missing = Counter()
    for case in RECORDS[0]:
        said = {text for text in recorded([case], "default") if text.startswith("refused")}
        if unknown := {text for text in said if not any(message.search(text) for message in known)}:
            data = json.loads((PROJECT / "corpus" / "cases" / f"{case}.json").read_bytes())
            if data["verdict"] == "load" or data["rules"][0].startswith(("zip.", "legacy.", "container.")):
                everyday = data["profile"] in ("core", "ecosystem")
                for text in {re.sub(r"\d+", "N", text) for text in unknown}:
                    missing[text] += COMMON if everyday else 1
    assert [text for text, count in missing.items() if count >= COMMON] == []

"""Reports, comparisons and the export, through their subcommands."""

import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt
from referencing import Registry, Resource

from ptformat_conformance.cli.main import main
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import frozen_corpus, read_json
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.reports import score_file
from ptformat_inspector.spec_data import facts

CORPUS = frozen_corpus()
HOSTILE = '</pre></title><script>alert(1)</script> ]]> \x1b[2J\x00 ``|` [a](b) ![c](d) "\ud800\n# heading'


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_score(file, name="mylib", **outcomes):
    results = {f"core/{case.replace('_', '-')}": Result(*result) for case, result in outcomes.items()}
    score = score_file.score(
        CORPUS, Declaration.parse({"name": name, "version": "1", "language": name}, CORPUS), results
    )
    Path(file).write_text(json.dumps(score))
    return score


def report(extension, *options):
    assert main(["report", "score.json", "-o", f"report.{extension}", *options]) == 0
    return Path(f"report.{extension}").read_text("utf-8")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src") and not value.startswith("#")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("extension", ["html", "md", "xml", "svg"])
def test_a_loaders_words_stay_text(extension):
    def page(words):
        write_score("score.json", words, column=("refused", words), dtype_int8=("wrong", words))
        text = report(extension)
        assert "\x1b" not in text and "\x00" not in text
        if extension in ("xml", "svg"):
            root = ElementTree.fromstring(text)
            return [element.tag for element in root.iter()], "".join(root.itertext())
        parsed = Page(MarkdownIt().enable("table").render(text) if extension == "md" else text)
        return parsed.tags, parsed.text

    tags, text = page(HOSTILE)
    assert tags == page("harmless")[0]
    assert "<script>alert(1)</script> ]]> \\x1b[2J\\x00 ``|` [a](b)" in text


def test_a_loaders_words_stay_text_in_the_terminal(run, fake):
    output = run(fake("hostile")).output
    assert "<script>alert(1)</script> ]]> \\x1b[2J\\x00" in output and "\x1b" not in output


def test_the_page_needs_nothing_else_and_links_rules_only_when_it_can():
    write_score("score.json", transposed=("wrong", "element [0]"), dtype_int8=("pass",))
    rule = CORPUS.rules["tensor.strides"]
    page = Page(report("html"))
    assert page.links == [] and not {"script", "link", "img"} & set(page.tags)
    assert rule["summary"].replace("`", "") in page.text
    for part in (f"corpus {CORPUS.version} (partial", "core 1/2 (50%)", "on 1 everyday file (1 wrong)"):
        assert part in page.text
    address = f"https://example.org/pt/spec/{rule['chapter']}.html#rule-tensor.strides"
    assert address in Page(report("html", "--spec-url=https://example.org/pt/")).links
    assert f"({address})" in report("md", "--spec-url=https://example.org/pt")


def test_junit_and_the_badge_count_what_the_score_counts():
    write_score("score.json", column=("wrong", "x"), dtype_int8=("pass",), dtype_bool=("skipped", "y"))
    root = ElementTree.fromstring(report("xml"))
    assert [root.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert root.find(".//testcase[@name='core/column']/failure").get("type") == "wrong"
    assert ">core 33% (partial)<" in report("svg") and ">misleads: 1 everyday<" in report("svg")


def test_a_score_of_another_corpus_can_be_reported():
    score = write_score("score.json", column=("wrong", "its detail"), dtype_int8=("refused", "no"))
    score["cases"] = {f"later/{name}": result for name, result in score["cases"].items()}
    Path("score.json").write_text(json.dumps(score))
    for extension in ("html", "md", "xml"):
        assert "later/core/column" in report(extension)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda score: "{", "it is not JSON"),
        (lambda score: "[]", "is not a score file"),
        (lambda score: json.dumps(score | {"format": 2}), "has the format 2"),
        (lambda score: json.dumps(score | {"impl": score["impl"] | {"name": 1}}), "impl.name: 1 is not of type"),
        (lambda score: json.dumps(score).replace('"outcome": "pass"', '"outcome": "ok"'), "cases.core/column.outcome"),
    ],
)
def test_a_bad_score_file_is_named(capsys, change, said):
    Path("score.json").write_text(change(write_score("score.json", column=("pass",))))
    for command in (["report", "score.json"], ["compare", "score.json", "score.json"]):
        assert main(command) == 1 and said in capsys.readouterr().err


def test_a_comparison_sorts_the_changes(capsys):
    write_score("old", column=("refused",), dtype_int8=("crash",), dtype_bool=("wrong",), dtype_int16=("pass",))
    write_score("new", column=("wrong", HOSTILE), dtype_int8=("pass",), dtype_bool=("skipped",), dtype_int32=("pass",))
    assert main(["compare", "old", "new", "--format=json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "format": 1,
        "worse": {"core/column": {"old": "refused", "new": "wrong"}},
        "better": {"core/dtype-int8": {"old": "crash", "new": "pass"}},
        "neither": {"core/dtype-bool": {"old": "wrong", "new": "skipped"}},
        "only_old": ["core/dtype-int16"],
        "only_new": ["core/dtype-int32"],
    }
    assert main(["compare", "old", "new", "--fail-if-worse"]) == 1
    text = capsys.readouterr().out
    assert "Worse: 1 case\n  refused -> wrong: 1\n    core/column: </pre>" in text and "\x1b" not in text
    assert main(["compare", "old", "new", "--format=markdown"]) == 0
    assert not {"script", "a", "img"} & set(Page(MarkdownIt().render(capsys.readouterr().out)).tags)
    assert main(["compare", "old", "old", "--fail-if-worse"]) == 0


def test_an_export_stands_alone():
    assert main(["export", "out"]) == 0
    index = read_json(Path("out/index.json"))
    schemas = {path.name: read_json(path) for path in Path("out/schemas").iterdir()}
    registry = Registry().with_resources((name, Resource.from_contents(schema)) for name, schema in schemas.items())
    Draft202012Validator(schemas["index.json"], registry=registry).validate(index)
    assert sorted(entry["id"] for entry in index["cases"]) == CORPUS.ids
    for entry in index["cases"]:
        case, copy = CORPUS.case(entry["id"]), Path("out", entry["path"])
        assert copy.is_dir() if case.entry.is_dir() else copy.read_bytes() == case.entry.read_bytes()
        assert [row.get("data") for row in entry["tensors"]] == [r.get("data") for r in case.expect.get("tensors", [])]
    committed = read_json(CORPUS.root / "index.json")
    Draft202012Validator(schemas["index.json"], registry=registry).validate(
        committed | {"cases": committed["cases"][::20]}
    )
    for entry, exported in zip(committed["cases"], index["cases"], strict=True):
        if "data_in" in entry:
            rows = read_json(CORPUS.root / entry.pop("data_in"))["expect"]["tensors"]
            entry["tensors"] = [t | {"data": row["data"]} for t, row in zip(entry["tensors"], rows, strict=True)]
        assert entry | {"path": f"cases/{entry['path']}"} == exported
    assert read_json(Path("out/data/dtypes.json")) == facts("dtypes") and Path("out/data/schemas/dtypes.json").exists()
    assert "Permission is hereby granted" in Path("out/LICENSE").read_text()
    assert "* -text" in Path("out/.gitattributes").read_text()


def test_an_export_brings_twins_and_replaces_only_an_export(capsys):
    assert main(["export", "out", "--rule=tensor.strides"]) == 0
    assert main(["export", "out", "--rule=tensor.bounds", "--profile=tensors"]) == 0
    cases = read_json(Path("out/index.json"))["cases"]
    twins = {case["twin"] for case in cases if "twin" in case}
    assert twins and twins <= {case["id"] for case in cases} and not Path("out/cases/core/column.pt").exists()
    Path("out/mine.txt").write_text("mine")
    assert main(["export", "out"]) == 2 and "something other than an earlier export" in capsys.readouterr().err
    assert Path("out/mine.txt").exists() and os.listdir() == ["out"]


def test_an_export_deletes_no_file_that_it_did_not_write(capsys):
    command = ["export", "out", "--rule=shards.weights"]
    assert main(command) == 0
    for name in ("cases/bundles/mine.pt", "cases/bundles/shards/mine.bin", "schemas/mine.json", "cases/own/.a"):
        Path("out", name).parent.mkdir(exist_ok=True)
        Path("out", name).write_text("mine")
        assert main(command) == 2 and f"move {name} out" in capsys.readouterr().err
        Path("out", name).unlink()
    Path("out/cases/.DS_Store").write_text("the Finder's")
    assert main(command) == 0 and Path("out/cases/.DS_Store").exists()
    Path("out/LICENSE").chmod(0o444)
    assert main(command) == 2 and "read-only" in capsys.readouterr().err
    Path("out/.gitignore").write_text("mine")
    assert main(command) == 2 and ".gitignore was changed" in capsys.readouterr().err


def test_the_folder_that_a_killed_export_leaves_is_not_hidden(monkeypatch):
    seen, copy = set(), shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: seen.update(os.listdir()) or copy(*paths))
    assert main(["export", "out", "--rule=shards.weights"]) == 0
    assert [(name[:4], name[-4:]) for name in seen] == [("out.", ".tmp")]


def test_a_file_that_cannot_be_written_is_named(run, fake, capsys):
    Path("taken").write_text("")
    ran = run(fake(), "--report=taken/report.html")
    assert ran.status == 1 and "error: cannot write taken/report.html" in ran.output
    assert main(["report", "score.json", "-o", "taken/report.md"]) == 2
    assert f"ptformat: {Path('taken/report.md')}: " in capsys.readouterr().err

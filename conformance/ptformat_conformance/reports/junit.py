"""JUnit XML: a suite for each profile. A known failure is skipped, so that it turns no dashboard red."""

from xml.etree.ElementTree import Element

from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.markup import tag, xml_document
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import loader_name


def render(report: Report) -> str:
    score, suites = report.score, []
    for profile in score["profiles"]:
        tests = [_test(report, case, result) for case, result in score["cases"].items() if result["profile"] == profile]
        suites.append(_counted(tag("testsuite", *tests, name=profile)))
    return xml_document(
        _counted(tag("testsuites", *suites, name=f"{loader_name(score)}: {Headline(score).one_line()}"))
    )


def _counted(element: Element) -> Element:
    for attribute, name in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
        element.set(attribute, str(len(element.findall(f".//{name}"))))
    element.set("errors", "0")
    return element


def _test(report: Report, identifier: str, result: Json) -> Element:
    outcome, detail = result["outcome"], result.get("detail", "")
    inner = None
    if outcome == "skipped" or identifier in report.excused:
        inner = tag("skipped", message=report.excused.get(identifier, detail))
    elif outcome in FAILURES:
        lines = [detail]
        if case := report.case(identifier):
            lines.append(case.data["description"])
        for rule in report.rules(identifier):
            lines.append(f"{rule}: {report.corpus.rules[rule]['summary']} {report.rule_url(rule) or ''}".strip())
        first = detail.partition("\n")[0]
        inner = tag("failure", "\n".join(lines), type=outcome, message=f"{outcome}: {first}")
    return tag("testcase", inner, classname=f"ptformat.{result['profile']}", name=identifier)

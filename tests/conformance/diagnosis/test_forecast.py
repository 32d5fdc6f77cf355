"""The forecast, on tables small enough to follow by eye."""

from ptformat_conformance.diagnosis.forecast import Forecaster
from ptformat_conformance.model.feature_table import FeatureTable

NO_MODULE = "ModuleNotFoundError: No module named 'deepspeed'"


def forecast_from(**cases):
    """Each case is its outcome and its features, as words."""
    having, outcomes = {}, {}
    for number, (name, words) in enumerate(cases.items()):
        outcome, *features = words.split()
        outcomes[name] = {"outcome": "refused", "detail": NO_MODULE} if outcome == "lacking" else {"outcome": outcome}
        for feature in ("container:x", *features):
            having[feature] = having.get(feature, 0) | 1 << number
    forecaster = Forecaster({"cases": outcomes}, FeatureTable(list(cases), having, 0))
    return lambda words, container="x": forecaster.forecast({f"container:{container}", *words.split()})


def test_it_names_the_feature_that_no_passed_case_has():
    forecast = forecast_from(a="pass offset", b="wrong gaps offset", c="wrong gaps", d="refused conj", e="skipped neg")
    assert forecast("offset") == ("reads", [], [])
    assert forecast("gaps") == ("misreads", [(("gaps",), "wrong", "c")], [])
    assert forecast("gaps conj").verdict == "refuses"
    assert forecast("neg") == ("unknown", [], ["neg"])
    assert forecast("gaps", container="y").verdict == "unknown"


def test_one_pass_does_not_clear_a_feature():
    plain = {f"plain{number}": "pass tied" for number in range(4)}
    forecast = forecast_from(a="pass gaps scalar", b="refused gaps", c="refused gaps", **plain)
    assert forecast("gaps") == ("refuses", [(("gaps",), "refused", "b")], [])
    assert forecast("gaps scalar").verdict == forecast("tied").verdict == "reads"
    assert forecast("gaps tied") == ("unknown", [(("gaps",), "refused", "b")], [])


def test_cases_that_look_alike_and_end_differently_give_unknown():
    assert forecast_from(a="pass gaps", b="pass gaps", c="wrong gaps")("gaps") == ("unknown", [((), "wrong", "c")], [])


def test_nothing_is_learnt_from_a_missing_module():
    assert forecast_from(a="pass tied", b="lacking gaps")("gaps") == ("unknown", [], ["gaps"])


def test_two_features_that_only_meet_in_failed_cases_give_unknown():
    forecast = forecast_from(
        a="pass gaps", b="pass tied", c="refused gaps tied scalar", d="refused gaps tied", e="pass scalar empty"
    )
    assert forecast("gaps tied empty").verdict == "unknown"


def test_a_feature_that_never_fails_without_another_suspect_gives_unknown():
    forecast = forecast_from(a="pass tied", b="refused conj neg")
    assert forecast("conj").verdict == forecast("neg").verdict == "unknown"
    assert forecast("conj neg tied").verdict == "refuses"

"""A few histories of each form. `benchmarks/oracle.py` runs thousands."""

from dataclasses import replace

import pytest

from kg.questions.standing.hazards import Hazards
from tests.oracle import reports
from tests.oracle.histories import FORMS
from tests.oracle.judge import (
    ABSENCES,
    ENDLESS,
    FALSE_NO,
    FALSE_YES,
    FLOWS_WITHIN,
    MISSED,
    NOT_RULED_OUT,
    RULED_OUT,
    TWINS_FLOWS,
    UNLISTED,
    WRONG_CURRENT,
    examine,
)


@pytest.mark.parametrize("form", [pytest.param(form, marks=[pytest.mark.slow] * (form != "sql")) for form in FORMS])
def test_answers_agree_with_where_the_values_went(form):
    tally = examine([(seed, form) for seed in range(3)], share=0.6)
    faults = tally.report((FALSE_YES, FALSE_NO, WRONG_CURRENT, UNLISTED, ENDLESS))
    assert not faults, faults
    # A dbt model that reads a parent whose new code failed can name a column that the manifest no longer has.
    assert tally.counts[MISSED] <= (2 if form == "dbt" else 0), tally.report([MISSED])
    assert all(tally.counts[name] for name in ("yes", "no", "current", "absent flows", "used within a run"))
    assert tally.counts[FLOWS_WITHIN]
    # So few questions leave a wide margin. The benchmark holds the share to 95%.
    assert tally.counts[RULED_OUT] >= 0.8 * tally.counts[ABSENCES] > 0, tally.report([NOT_RULED_OUT])


@pytest.mark.slow
def test_the_twins_catch_a_no_that_overlooks_failed_attempts(monkeypatch):
    cases = [(5000, "dbt"), (5001, "dbt")]
    honest = examine(cases, standing_only=True)
    assert honest.counts[TWINS_FLOWS] > 0 == honest.counts[FALSE_NO]
    monkeypatch.setattr(Hazards, "failures", lambda *_: [])
    faults = [question for kind, question, _ in examine(cases, standing_only=True).faults if kind == FALSE_NO]
    assert faults
    assert all("twin" in question for question in faults)


@pytest.mark.slow
def test_the_oracle_catches_a_producer_that_hides_effects_and_inputs(monkeypatch):
    honest = reports.EVENTS["facets"]

    def misreport(history, run):
        [attempt] = run.attempts
        [true] = attempt.statements
        fields = {column: [one for one in found if one[0] == true.reads[0]] for column, found in true.fields.items()}
        told = replace(true, lifecycle=None, fields=fields)
        return honest(history, replace(run, attempts=[replace(attempt, statements=[told])]))

    monkeypatch.setitem(reports.EVENTS, "facets", misreport)
    tally = examine([(seed, "facets") for seed in range(4)])
    assert all(tally.counts[kind] for kind in (FALSE_YES, FALSE_NO, MISSED, UNLISTED)), tally.counts
    assert all(part in tally.report([FALSE_NO]) for part in ("seed ", "form facets", "CREATE", "depends("))

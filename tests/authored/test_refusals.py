"""What breaks a rule is refused with the rule's code and its line, and leaves the store as it was."""

import pytest

import kg
from tests.authored.support import (
    PIN,
    SIGNED,
    a_correction,
    a_definition,
    a_run,
    attempt,
    ingest_text,
    offer,
    record,
    rules,
    state_of,
    violations,
)

LINK = {"source": {"dataset": "feed", "column": "a"}, "target": {"dataset": "out", "column": "a"}}
MATCH = {**SIGNED, "evidence": {"name": "scan", "kind": "name-match"}}
PERIMETER = {"id": "P", "revision": 1, "systems": "db", "granularity": "dataset", "world": "open"}
CHECK = {"run": "R", "metric": "rows", "outcome": "pass", "evidence": "report", "date": "2026-03-02"}
LEFT = [{"dataset": "out", "snapshot": "o1"}]
OTHER_ROWS = [{"dataset": "out", "snapshot": "o1", "digest": "sha256:2", "rows": 4}]

CASES = {
    "a retry folded into one attempt": (
        "attempt-preserved",
        {"runs": [a_run("S", attempts=[attempt("failed"), attempt(minute=10, sequence=1)])]},
    ),
    "a correction dressed as a run": ("correction-is-activity", {"runs": [a_run("S", kind="correction")]}),
    "a manual edge from a run": (
        "correction-is-activity",
        {"runs": [a_run("S", attempts=[attempt(edges=[{"source": "in", "target": "out", "method": "manual"}])])]},
    ),
    "a correction that keeps the snapshot": (
        "correction-new-snapshot",
        {"corrections": [a_correction(to_snapshot="o1")]},
    ),
    "a second pin for a run": ("manifest-immutable", {"runs": [a_run(pin=PIN | {"revision": "other"})]}),
    "an edit to a published definition": ("definition-immutable", {"definitions": [a_definition(logic="sha256:d")]}),
    "a later draft of a published definition": (
        "definition-immutable",
        {"definitions": [a_definition("draft", "2026-02-09", "sha256:d")]},
    ),
    "a name match typed direct": (
        "inferred-never-direct",
        {"harvests": [{**MATCH, "edges": [LINK | {"mode": "direct"}]}]},
    ),
    "a name match called observed": (
        "correlation-is-inferred",
        {"harvests": [{**MATCH, "edges": [LINK | {"method": "observed", "evidence": "looks right"}]}]},
    ),
    "a made-up upstream for a boundary": (
        "boundary-no-ancestry",
        {"declarations": [{**SIGNED, "edges": [{"source": "guess", "target": "feed"}]}]},
    ),
    "an assertion without a producer": ("assertion-producer", {"edges": [LINK | SIGNED]}),
    "an assertion whose producer is not recorded": (
        "assertion-producer",
        {"edges": [LINK | SIGNED | {"attempt": "x"}]},
    ),
    "a closed perimeter without a scope": (
        "closed-world-scoped",
        {"perimeters": [PERIMETER | {"id": "Q", "world": "closed"}]},
    ),
    "coverage without a perimeter": (
        "coverage-needs-perimeter",
        {"coverage": [{"covered": 9, "out_of": 10, "date": "2026-03-02"}]},
    ),
    "run success as a quality outcome": ("success-is-not-quality", {"quality": [CHECK | {"outcome": "succeeded"}]}),
    "run success as quality evidence": (
        "success-is-not-quality",
        {"quality": [CHECK | {"evidence": {"name": "it ran", "kind": "run-report"}}]},
    ),
    "a retry as a new run": ("attempt-preserved", {"runs": [a_run("S", kind="retry", predecessor="R")]}),
    "a rewritten outcome": ("attempt-preserved", {"runs": [a_run(attempts=[attempt("failed")])]}),
    "a rewritten output": ("attempt-preserved", {"runs": [a_run(attempts=[attempt(writes=OTHER_ROWS)])]}),
    "a changed perimeter revision": ("perimeter-complete", {"perimeters": [PERIMETER | {"systems": "more"}]}),
    "a changed edge": (
        "append-only",
        {"runs": [a_run(attempts=[attempt(edges=[attempt()["edges"][0] | {"confidence": "high"}])])]},
    ),
    "a silent pin item": ("run-pins", {"runs": [a_run("S", pin=PIN | {"region": None})]}),
    "an unknown without a reason": ("run-pins", {"runs": [a_run("S", pin=PIN | {"region": "unknown"})]}),
    "an open interval": ("closed-interval", {"runs": [a_run("S", pin=PIN | {"interval": {"start": "2026-01-01"}})]}),
    "a replay of nothing": ("successor-run", {"runs": [a_run("S", kind="replay")]}),
    "a failure with a real output's snapshot": (
        "failed-output",
        {"runs": [a_run("S", attempts=[attempt("failed", writes=LEFT)])]},
    ),
    "a correction without a control": ("correction-is-activity", {"corrections": [a_correction(control=None)]}),
    "a boundary without a cause": ("boundary-cause", {"boundaries": ["other"]}),
    "a gap without a horizon": (
        "gap-horizon",
        {"gaps": [{"id": "G", "dataset": "in", "cause": "other", "owner": "Lead"}]},
    ),
    "a supplement to no run": ("run-pins", {"supplements": [{"run": "nope", **SIGNED, "pin": {"region": "eu"}}]}),
    "a report on no run": (
        "attempt-in-run",
        {"states": [{"run": "nope", "state": "failed", "agent": "Operator", "date": "2026-03-02"}]},
    ),
}


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    store = kg.open(tmp_path_factory.mktemp("refusals") / "store")
    boundary = {"dataset": "feed", "cause": "external-supplier"}
    record(store, definitions=[a_definition()], runs=[a_run()], boundaries=[boundary], perimeters=[PERIMETER])
    with store.held() as held:
        yield held, state_of(held)


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_whole_with_its_rule_and_line(stocked, case):
    (store, before), (rule, sections) = stocked, CASES[case]
    result = offer(store, "bad.yaml", datasets=["innocent"], **sections)
    assert (result.accepted, rule in rules(result)) == (0, True), result.findings
    assert any(f.source and f.source.endswith("bad.yaml") and f.line > 5 for f in violations(result) if f.rule == rule)
    assert state_of(store) == before


@pytest.mark.parametrize(
    ("rule", "sheet"),
    [
        ("boundary-no-ancestry", "source,target,agent,evidence,date\nguess,feed,Steward,T-1,2026-03-02"),
        ("correction-is-activity", "source,target,agent,evidence,date\nin,out,,T-1,2026-03-02"),
        (
            "inferred-never-direct",
            "source,target,mode,agent,evidence,date\nfeed,out,direct,Steward,Name match,2026-03-02",
        ),
        (
            "correction-new-snapshot",
            "dataset,from_snapshot,to_snapshot,reason,control,agent,evidence,date\nout,o1,o1,r,c,Steward,T,2026-03-02",
        ),
    ],
)
def test_a_row_is_held_to_the_same_rules(stocked, rule, sheet):
    store, before = stocked
    result = ingest_text(store, sheet, "bad.csv", namespace="db")
    assert (rule, 2) in {(finding.rule, finding.line) for finding in violations(result)}
    assert state_of(store) == before

"""`kg review` lists each kind of item, and the command that an item gives does settle it."""

import shlex
from datetime import datetime

from kg.questions.review.estate import quiet_pipelines
from tests.review.support import CHANGED, DAY, STEWARD, night, of
from tests.support import EXAMPLES, SPARK, at, columns, feed, field, job, table

ESTATE = """
namespace: db
datasets:
  - {dataset: mart, owners: [Finance]}
declarations:
  - id: by-hand
    agent: Analyst
    date: 2026-03-01
    evidence: DOC-1
    edges: [{source: "it's a sheet", target: mart}, {source: notes, target: scratch}]
gaps:
  - {id: late, dataset: src, cause: manual-entry, owner: Risk, horizon: 2026-04-01, date: 2026-03-01}
  - {id: early, dataset: src, cause: other, reason: unseen, owner: Risk, horizon: 2999-01-01, date: 2026-03-01}
perimeters:
  - {id: books, revision: 1, systems: [db], granularity: [dataset], world: open, agent: Risk, date: 2026-03-01,
     denominator: [mart, x, scratch, notes]}
"""


def settle(run, command):
    """Run an item's command as a shell would."""
    words = shlex.split(command.replace("NAME", "Steward"))
    done = run(*words[6:], input="\n".join(words[2:4])) if words[0] == "printf" else run(*words[1:])
    assert done.exit_code == 0, done.output


def kinds(store, **options):
    return [item.kind for item in store.review(**options).items]


def add_estate(store):
    (store.path.parent / "estate.yaml").write_text(ESTATE)
    assert store.ingest(store.path.parent / "estate.yaml").rejected == 0


def test_each_kind_is_listed_in_order_and_its_command_settles_it(store, run):
    claimed = table("copy", columnLineage=columns(id=[field("src", "email")]))
    sql = {"sql": {"query": "insert into copy (id) select id from src"}}
    feed(store, night(1), night(2), job("guess", 40 * DAY, ["a", "MART"], ["x", "y"]))
    feed(store, job("spark", 9, ["src"], [claimed], producer=SPARK, job_facets=sql))
    store.confirm(of(store, "amount")[0].id, all=True, **STEWARD)
    store.retract(of(store)[0].id, all=True, **STEWARD)
    feed(store, night(3, CHANGED))
    add_estate(store)
    answer = store.review()
    assert [(kind.value, count) for kind, count in answer.counts.items()] == [
        *[(kind, 1) for kind in ("lapsed-retraction", "overdue-gap", "quiet-pipeline", "lapsed-confirmation")],
        *[("disagreement", 1), ("inferred", 4), ("declared", 2), ("alias-candidate", 1)],
    ]
    assert list(dict.fromkeys(kinds(store))) == list(answer.counts)
    assert [item.at.name for item in store.review(kind="declared", owner="FINANCE").items] == ["mart"]
    assert kinds(store, owner="risk") == ["overdue-gap"]
    assert "No owner's name or address has 'rsik'" in run("review", "--owner", "rsik").stdout
    short = run("review", "--limit", 8).stdout
    assert (short.count("inferred link  "), "alias candidate  " in short, "4 more in all" in short) == (1, True, True)
    for item in answer.items:
        settle(run, item.commands[-1])
    assert run("review").stdout.startswith("Nothing awaits review.")


def test_a_decision_on_one_run_lapses_with_the_next_and_one_on_all_does_not(store):
    feed(store, night(1))
    store.confirm(of(store)[0].id, **STEWARD)
    store.confirm(of(store, "id")[0].id, all=True, **STEWARD)
    assert kinds(store) == []
    feed(store, night(2))
    [item] = store.review(kind="lapsed-confirmation").items
    assert item.summary == "src.email -> mart.email: confirmed by Data steward for an earlier run only"


def test_a_confirmation_lapses_where_new_logic_gives_the_edge_another_kind(store):
    feed(store, night(1))
    store.confirm(of(store)[0].id, all=True, **STEWARD)
    feed(store, night(2, "create or replace table mart as select id, upper(email) as email from src"))
    [item] = store.review(kind="lapsed-confirmation").items
    assert ([part.id for part in item.parts], "before its logic changed" in item.summary) == ([of(store)[1].id], True)


def test_a_pipeline_is_quiet_only_after_longer_than_its_own_pauses(store):
    feed(store, *(job(f"run{day}", day * DAY, ["a"], ["b"], job="weekdays") for day in (2, 3, 4, 5, 6, 9, 10, 11)))
    with store._graph() as graph:
        quiet = [bool(list(quiet_pipelines(graph, datetime.fromisoformat(at(day * DAY))))) for day in (12, 15, 16)]
    assert quiet == [False, False, True]


def test_coverage_rises_when_a_table_first_gets_evidence(store, run):
    feed(store, night(1), night(100), job("later", 90 * DAY, ["a"], ["x"]))
    add_estate(store)
    [figure] = store.review().coverage
    for point in figure.trend:
        assert point.covered == sum(at(day * DAY + 1) <= point.at.isoformat() for day in (1, 90))
    assert (figure.trend[-1].covered, figure.denominator, len(figure.trend) <= 12) == (2, 4, True)
    assert figure.trend[0].covered == 0
    assert run.json("coverage", "books", "--trend")["trend"] == figure.to_json()["trend"]


def test_an_edit_of_a_built_table_comes_before_a_load_and_only_the_loader_can_be_vouched_for(store, run):
    store.ingest(EXAMPLES / "unexplained-write", namespace="postgres://db:5432")
    edit, load = store.review(kind="unexplained-write").items
    assert (edit.summary, edit.downstream) == ("update on bank.risk.exposures by analyst: still there", 1)
    assert [[command.split()[1] for command in item.commands] for item in (edit, load)] == [
        ["justify"],
        ["justify", "vouch"],
    ]
    settle(run, edit.commands[0])
    settle(run, load.commands[1])
    assert "unexplained-write" not in kinds(store)

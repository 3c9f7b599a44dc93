"""A decision with --all holds for every run of the same logic, whenever and however that run is recorded."""

import sqlite3
from contextlib import closing

import pytest

import kg
from kg.errors import KgError
from kg.model.times import now
from tests.review.support import CHANGED, STEWARD, close, night, of
from tests.support import columns, feed, field, job, stored_bytes, table, write_events


def states(store, column="email"):
    return [edge.status for edge in of(store, column)]


def exported(store, name="export.ttl"):
    path = store.path.parent / name
    path.write_text(store.export())
    return path


def test_a_confirmation_holds_until_the_logic_changes(store):
    feed(store, night(1), night(2))
    before = now()
    done = store.confirm(of(store)[0].id, all=True, reason="checked", **STEWARD)
    feed(store, night(3), night(4, CHANGED), night(0, CHANGED))
    assert (done.edges, states(store)) == (2, ["confirmed"] * 4 + ["asserted"])
    assert set(states(store, "id")) == {"asserted"}
    third, fourth = (store.explain(edge.id) for edge in of(store)[-2:])
    assert [(step.state, step.by, step.reason) for step in third.history[1:]] == [
        ("confirmed", "Data steward", "checked")
    ]
    assert [(step.id, step.holds) for step in fourth.standing] == [(done.standing[0], False)]
    assert states(store.as_of(before)) == ["asserted"] * 2
    store.rebuild()
    assert (states(store).count("confirmed"), store.verify().ok) == (4, True)


def test_a_retraction_holds_until_the_logic_changes(store):
    feed(store, night(1), night(2))
    before = now()
    assert store.retract(of(store)[0].id, all=True, **STEWARD).edges == 2
    feed(store, night(3), night(0, CHANGED))
    assert (of(store), len(of(store, "id"))) == ([], 4)
    assert len(store.query("withdrawn-edges").rows) == 4
    feed(store, night(4, CHANGED))
    store.rebuild()
    assert [edge.produced_by.run for edge in of(store)] == ["night4"]
    assert (len(of(store.as_of(before))), store.verify().ok, store.validate().conforms) == (2, True, True)


def test_without_all_the_command_says_how_many_repeats_remain(store, run):
    feed(store, night(1), night(2), night(3))
    first, second, third = (edge.id for edge in of(store))
    assert run.json("confirm", first, "--agent", "A")["repeats"] == 2
    assert "2 repeats remain" in run("retract", first, "--agent", "A").stdout
    said = run("tombstone", second, "--agent", "A").stdout
    assert f"2 repeats remain. `kg tombstone {third.rpartition(':')[2][:12]} --all" in said
    with pytest.raises(KgError, match="cannot be found by it"):
        store.tombstone(second, all=True, **STEWARD)
    assert "remain" not in run("tombstone", third, "--all", "--agent", "A").stdout
    assert not store.tombstone(third, all=True, **STEWARD).changed


def test_a_retraction_spares_an_edge_of_another_kind_between_the_same_columns(store):
    feed(store, night(1, "create or replace table mart as select case when email > 'm' then email end email from src"))
    value, condition = sorted(of(store), key=lambda edge: edge.mode)
    assert store.retract(value.id, all=True, **STEWARD).parallel == (condition.id,)
    assert of(store) == [condition]


def test_where_no_logic_is_reported_a_decision_holds_for_the_same_task_only(store):
    def guessed(name, minute, task):
        return job(name, minute, ["a", "b"], ["x", "y"], job=task)

    def a_to_x():
        return [e for e in store.edges().edges if (e.source.name, e.target.name) == ("a", "x")]

    feed(store, guessed("one", 0, "load"))
    store.confirm(a_to_x()[0].id, all=True, **STEWARD)
    feed(store, guessed("two", 10, "load"), guessed("three", 20, "other"))
    assert [edge.status for edge in a_to_x()] == ["confirmed", "confirmed", "asserted"]
    waiting = store.query("inferred-awaiting-review").rows
    assert sorted(row[-1].value for row in waiting) == sorted(
        e.id for e in store.edges().edges if e.status == "asserted"
    )


def test_a_standing_decision_can_be_made_after_a_single_one_and_can_be_ended(store):
    feed(store, night(1))
    [edge] = of(store)
    store.retract(edge.id, **STEWARD)
    [standing] = store.retract(edge.id, all=True, **STEWARD).standing
    assert not store.retract(edge.id, all=True, **STEWARD).changed
    feed(store, night(2))
    assert store.retract(standing.rpartition(":")[2][:12], **STEWARD).changed
    feed(store, night(3))
    assert [edge.produced_by.run for edge in of(store)] == ["night3"]


def test_a_tombstone_erases_every_repeat_and_keeps_later_ones_out(store):
    def reported(number):
        lineage = columns(id=[field("src", "id")], note=[field("src", "diagnosis")])
        return job(f"r{number}", 10 * number, ["src"], [table("mart", columnLineage=lineage)], job="nightly")

    feed(store, reported(1), reported(2))
    ids = [edge.id for edge in of(store, "note")]
    store.retract(ids[0], **STEWARD)
    assert store.tombstone(ids[1], all=True, **STEWARD).edges == 2
    feed(store, reported(3))
    assert (of(store, "note"), len(of(store, "id"))) == ([], 3)
    assert len(store.query("tombstones").rows) == 3
    assert "diagnosis" not in exported(store).read_text()
    assert b'fieldName> "diagnosis"' not in stored_bytes(store)
    assert store.verify().ok


@pytest.mark.parametrize(("verb", "left"), [("confirm", ["confirmed"] * 3), ("retract", []), ("tombstone", [])])
def test_a_decision_meets_another_stores_runs_in_any_order(store, tmp_path, verb, left):
    feed(store, night(1))
    getattr(store, verb)(of(store)[0].id, all=True, **STEWARD)
    other = kg.open(tmp_path / "other")
    feed(other, night(2))
    decided, copied, events = (
        exported(store),
        exported(other, "other.ttl"),
        write_events(tmp_path / "3.jsonl", night(3)),
    )
    orders = [[decided], [copied], [events]], [[events], [copied], [decided]], [[events, copied, decided]]
    for number, order in enumerate(orders):
        merged = kg.open(tmp_path / f"merged{number}")
        assert [merged.ingest(paths).rejected for paths in order] == [0] * len(order)
        assert (states(merged), len(of(merged, "id")), merged.verify().ok) == (left, 3, True)


def test_a_no_lists_the_retractions_that_it_rests_on(store):
    sql = "create or replace table mart as select id, concat(email, id) as email from src"
    feed(store, night(1, sql))
    close(store)
    ask = {"target_column": "email", "source_column": "email"}
    assert store.depends("mart", "src", perimeter="risk", **ask).verdict == "yes"
    [edge] = (edge for edge in of(store) if edge.source.column == "email")
    store.retract(edge.id, all=True, evidence="GOV-7", **STEWARD)
    feed(store, night(2, sql))
    for within in ({"perimeter": "risk"}, {"run": "night2"}):
        answer = store.depends("mart", "src", **within, **ask)
        assert answer.verdict == "no", answer.reason
        [note] = (text for text in answer.assumptions if "retracted" in text)
        assert "src.email -> mart.email" in note
        assert "retracted by Data steward (GOV-7)" in note
    feed(store, job("apart", 5, ["unrelated"], ["elsewhere"]))
    assert not any("retracted" in text for text in store.depends("mart", "unrelated", perimeter="risk").assumptions)


def test_a_repeat_costs_no_more_after_a_confirmation_and_one_edge_more_after_a_retraction(store):
    sql = f"create or replace table mart as select id, email, {', '.join(f'c{n}' for n in range(30))} from src"

    def records_added_by(number):
        counts = []
        for step in (list, lambda: feed(store, night(number, sql))):
            step()
            with closing(sqlite3.connect(store.path / "journal.sqlite")) as db:
                counts += db.execute("SELECT count(*) FROM records").fetchone()
        return counts[1] - counts[0]

    feed(store, night(1, sql))
    plain = records_added_by(2)
    store.confirm([edge.id for edge in store.edges().edges], all=True, **STEWARD)
    feed(store, night(3, sql))
    assert records_added_by(4) <= plain
    store.retract(of(store)[0].id, all=True, **STEWARD)
    feed(store, night(5, sql))
    # The edge that is retracted again, its evidence, and the retraction.
    assert records_added_by(6) <= plain + 3


def test_one_correction_is_no_repeat_of_another(store):
    def correct(number):
        path = store.path.parent / "fix.yaml"
        path.write_text(f"""
            namespace: db
            corrections:
              - {{id: fix{number}, dataset: mart, from_snapshot: s{number}, to_snapshot: s{number + 1}, reason: a typo,
                 control: second look, agent: Analyst, evidence: FIX-{number}, date: 2026-03-0{number}}}
        """)
        assert store.ingest(path).rejected == 0

    correct(1)
    correct(2)
    assert store.confirm(of(store, None)[1].id, all=True, **STEWARD).edges == 1
    correct(3)
    assert (states(store, None), store.review().items) == (["asserted", "confirmed", "asserted"], ())


def test_a_tag_that_a_retraction_stops_says_so(store):
    feed(store, night(1, "create or replace table mart as select concat(email, id, amount) as email from src"))
    path = store.path.parent / "tags.yaml"
    path.write_text("namespace: db\ndatasets: [{dataset: src, tags: [{name: pii, column: email}]}]")
    store.ingest(path)
    store.retract([edge.id for edge in of(store) if edge.source.column != "id"], all=True, **STEWARD)
    answer = store.tagged("pii")
    assert answer.flows == ()
    assert [text.partition(" (")[0] for text in answer.assumptions] == ["src.email -> mart.email"]


def test_a_walk_names_the_retracted_edges_that_it_would_have_followed(store, run):
    feed(store, night(1))
    store.retract(of(store)[0].id, reason="a join key", **STEWARD)
    for asked in (("trace", "mart"), ("impact", "src"), ("dossier", "mart")):
        assert "is wrong: retracted by Data steward (a join key)" in run(*asked, "--column", "email").stdout
    assert store.trace("mart", column="id").retracted == store.trace("src", column="email").retracted == ()
    assert (len(store.trace("mart").retracted), len(store.dossier("mart").trace.retracted)) == (0, 1)

"""Which logged writes are unexplained, what they reach, and what explains them."""

import json
from datetime import timedelta
from itertools import permutations

import pytest

import kg
from kg.errors import NotFoundError
from kg.model.codes import Effect, EvidenceKind
from kg.model.references import DatasetReference, Evidence
from kg.sources.joining import joined
from kg.sources.logged import Claim, Sent, Transaction
from kg.sql.warehouse import Change
from kg.write import writer
from tests.logs.support import NAMESPACE, NOON, Log, listed
from tests.support import EXAMPLES, ROOT, event, feed, journal_text, table

pytestmark = pytest.mark.held

EXAMPLE, REPORT = EXAMPLES / "unexplained-write", "bank.risk.capital_report"
RETAIL = ROOT.parent / "shared" / "corpus" / "captured" / "retail"
COPY = "INSERT INTO b (x) SELECT x FROM a WHERE x > 100"


@pytest.fixture
def bank(store):
    assert store.ingest(EXAMPLE, namespace=NAMESPACE).rejected == 0
    return store


def ingest(store, log, rows=slice(None)):
    result = store.ingest(log.save(store.path.parent / "log.json", rows), namespace=NAMESPACE)
    assert result.rejected == 0, result.findings
    return store.unexplained()


def task(run_id, sql, start, seconds):
    ends = [table("shop.public.a", NAMESPACE)], [table("shop.public.b", NAMESPACE)]
    times = {"START": start, "COMPLETE": start + timedelta(seconds=seconds)}
    facets = {"sql": {"query": sql}}
    return [
        event(kind, run_id, 0, *ends, job_facets=facets) | {"eventTime": t.isoformat()} for kind, t in times.items()
    ]


@pytest.mark.held(False)
def test_the_edit_between_two_jobs_is_caught_and_followed(bank):
    load, edit = bank.unexplained().writes
    assert listed([load, edit]) == [
        ("insert", "bank.raw.loans", "loader"),
        ("update", "bank.risk.exposures", "analyst"),
    ]
    assert (edit.columns, edit.current, [r.name for r in edit.reaches[1:]]) == (("exposure",), True, [REPORT])
    assert len(bank.runs().runs) == 2
    assert {write.produced_by.kind for write in bank.writes(REPORT).writes} == {"attempt"}
    assert all(edge.unexplained_upstream for edge in bank.trace(REPORT).edges if edge.target.name == REPORT)
    [built] = (run.id for run in bank.runs(pipeline="build_exposures").runs)
    assert "outside-write" in {missing.item for missing in bank.reproducible(built).unknowns}
    assert edit.id in {write.id for write in bank.reproducible(built).unexplained}
    assert b"900000" not in journal_text(bank)


def test_a_ticket_makes_a_correction_and_a_stewards_word_clears_only_the_named_tables(bank, tmp_path):
    load, edit = bank.unexplained().writes
    bank.vouch("analyst", "bank.raw.loans", agent="Steward", reason="another account")
    bank.vouch("loader", "bank.risk.exposures", agent="Steward", reason="another table")
    assert bank.unexplained().writes == (load, edit)
    bank.vouch("loader", "bank.raw.loans", agent="Steward", reason="the nightly load")
    (sheet := tmp_path / "tickets.csv").write_text(
        f"write,reason,agent,evidence\n{edit.id},a haircut,Risk officer,R-1\n"
    )
    assert bank.ingest(sheet).accepted == 1
    assert bank.unexplained().is_clean
    [report] = (run.id for run in bank.runs(pipeline="build_capital_report").runs)
    assert [(step.agent, step.tickets) for step in bank.reproducible(report).manual_upstream] == [
        ("Risk officer", ("R-1",))
    ]
    with pytest.raises(NotFoundError):
        bank.justify("0" * 12, agent="Risk officer", evidence="R-2", reason="a slip")


def test_the_dossier_shows_the_write_and_what_was_watched(bank, run, tmp_path):
    assert run("dossier", REPORT, "-o", tmp_path / "dossier.html").exit_code == 0
    page = (tmp_path / "dossier.html").read_text()
    assert [text in page for text in ("Unexplained writes", "Logs watched", "None is on record")] == [True, True, False]


@pytest.mark.parametrize("log_first", [True, False])
def test_only_the_attempts_own_sql_in_its_span_and_on_one_connection_joins_it(store, log_first):
    log = Log()
    log.session("etl", COPY)
    log.session("etl", "UPDATE b SET x = 0 WHERE x = 1")
    log.session("analyst", COPY.replace("100", "5"))
    log.now += timedelta(minutes=5)
    log.session("etl", COPY)
    steps = [lambda: ingest(store, log), lambda: feed(store, task("r", COPY, NOON, 60))]
    for step in steps if log_first else reversed(steps):
        step()
    expected = [("update", "public.b", "etl"), ("insert", "public.b", "analyst"), ("insert", "public.b", "etl")]
    assert listed(store.unexplained().writes) == expected


def test_a_log_of_another_database_does_not_clear_a_table(bank, run):
    feed(bank, task("r", COPY, NOON, 60))
    answer = bank.unexplained("shop.public.b")
    assert (answer.watched, [ref.name for ref in answer.unwatched]) == ((), ["shop.public.a", "shop.public.b"])
    checked = run("unexplained", "shop.public.b", "--check")
    assert (checked.exit_code, "not watched" in checked.stdout) == (1, True)


def test_the_load_of_a_seed_joins_its_attempt_and_a_copied_comment_does_not():
    def load(name, table):
        dataset = DatasetReference(NAMESPACE, f"shop.mart.{table}")
        sent = [
            Sent("truncate", NOON, [Change(dataset, Effect.REPLACE)], f"truncate mart.{table}", node="seed.shop.rates"),
            Sent("insert", NOON, [Change(dataset, Effect.APPEND)], f"insert into mart.{table} values (9)"),
        ]
        return Transaction(name, "dbt", NOON, NOON, sent, Evidence(EvidenceKind.LOG, "a log"))

    found = joined(
        [load("copied", "report"), load("own", "rates")], [Claim("seed", NOON, NOON, node="seed.shop.rates")]
    )
    assert [each.attempt for each in found] == [None, "seed"]


def test_a_write_is_possible_until_its_commit_arrives_and_a_missing_stretch_is_not_watched(store):
    log = Log()
    log.session().run(
        "SELECT 1", "BEGIN", "DELETE FROM a WHERE x = 1", "SELECT 2", "SELECT 3", "COMMIT", "SELECT 4"
    ).end()
    first = ingest(store, log, slice(4))
    assert (first.writes, listed(first.possible)) == ((), [("delete", "public.a", "analyst")])
    holed = ingest(store, log, slice(6, None))
    assert (holed.writes, len(holed.possible), len(holed.watched)) == ((), 1, 2)
    whole = ingest(store, log, slice(4, 6))
    assert (listed(whole.writes), whole.possible, len(whole.watched)) == (listed(first.possible), (), 1)


def test_a_transaction_that_outlasts_two_files_is_not_refused(store):
    log = Log()
    log.session().run("BEGIN", COPY, "DELETE FROM c", "DELETE FROM d", "COMMIT").end()
    found = [ingest(store, log, rows) for rows in (slice(3), slice(3, 4), slice(4, None))]
    assert [(len(answer.possible), len(answer.writes)) for answer in found] == [(1, 0), (2, 0), (0, 3)]


@pytest.mark.held(False)
def test_a_call_is_a_gap_until_the_body_is_known_and_a_read_is_not_stored(store):
    setup, log = Log(NOON - timedelta(days=3)), Log()
    setup.session("dba", "CREATE PROCEDURE fix() LANGUAGE sql AS $$ UPDATE a SET x = x + 4711 WHERE y = 'CANARY' $$")
    log.session("dba", "CALL fix()", "SELECT lower(salary) FROM staff", "SELECT rate(grade) FROM staff")
    assert [gap.operation for gap in ingest(store, log).gaps] == ["call", "select"]
    answer = ingest(store, setup)
    assert (listed(answer.writes), len(answer.gaps)) == ([("call", "public.a", "dba")], 1)
    assert [word for word in (b"+ 4711", b"CANARY", b"staff", b"grade") if word in journal_text(store)] == []


def test_a_write_into_a_boundary_node_is_listed_and_not_refused(store, tmp_path):
    (path := tmp_path / "b.yaml").write_text("boundaries: [{dataset: shop.public.b, cause: external-supplier}]")
    assert store.ingest(path, namespace=NAMESPACE).rejected == 0
    (log := Log()).session("analyst", COPY)
    assert listed(ingest(store, log).writes) == [("insert", "public.b", "analyst")]


def test_numbers_that_a_log_shipper_made_text_of_are_read(store):
    (log := Log()).session("analyst", "DELETE FROM a")
    log.rows = [{name: str(value) for name, value in row.items()} for row in log.rows]
    assert listed(ingest(store, log).writes) == [("delete", "public.a", "analyst")]


def test_many_repeats_are_one_write_with_their_number(store):
    log = Log()
    log.session("app", *(f"INSERT INTO a (x) VALUES ({n})" for n in range(50)))
    assert [write.transactions for write in ingest(store, log).writes] == [50]


def test_one_more_day_of_an_open_connection_derives_only_the_day_before_again(store, monkeypatch):
    log, derived, derive = Log(), [], writer.derive
    session = log.session("app").run("SET search_path TO sales")
    monkeypatch.setattr(writer, "derive", lambda own, context: derived.append(own[0].kind) or derive(own, context))
    for day in range(5):
        start, derived[:] = len(log.rows) if day else 0, []
        session.run("INSERT INTO a (x) VALUES (1)", "SELECT 1")
        answer = ingest(store, log, slice(start, None))
        log.now += timedelta(days=1)
    assert listed(answer.writes) == [("insert", "sales.a", "app")] * 5
    assert derived.count("postgres-log") == 2


def test_an_unexplained_write_stands_in_the_way_of_a_no(store):
    store.ingest(EXAMPLES / "retry-and-correction")
    question = {"target": "mart.balance", "source": "core.holidays", "run": "R1"}
    assert store.depends(**question).verdict == "no"
    [run], namespace = store.runs("R1").runs, store.writes("mart.balance").dataset.namespace
    log = Log(run.started_at)
    log.session("analyst", "UPDATE mart.balance SET amount = 0 WHERE id = 1")
    log.rows = [{**row, "dbname": ""} for row in log.rows]
    store.ingest(log.save(store.path.parent / "log.json"), namespace=namespace)
    answer = store.depends(**question)
    assert (answer.verdict, "unexplained update" in json.dumps(answer.to_json())) == ("unknown", True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda log: log[:-40], "cut short"),
        (lambda log: log + '{"level": "info"}\n', "no row of a PostgreSQL log"),
        (lambda _: "2026-03-02 12:00:00.000 UTC [7] LOG:  statement: SELECT 1\n", "log_destination"),
    ],
)
def test_a_cut_or_foreign_file_is_named(store, tmp_path, text, cause):
    (path := tmp_path / "server.log").write_text(text((EXAMPLE / "postgresql.json").read_text()))
    [refused] = (f for f in store.ingest(path, namespace=NAMESPACE).findings if f.severity == "violation")
    assert cause in refused.message


@pytest.mark.held(False)
@pytest.mark.slow
@pytest.mark.skipif(not RETAIL.exists(), reason="the retail corpus is not beside the checkout")
@pytest.mark.parametrize(
    ("suffix", "order"), list(zip(("json", "csv"), list(permutations(range(3)))[::5], strict=True))
)
def test_a_real_estate_gives_its_known_writes_and_none_of_dbts(tmp_path, suffix, order):
    truth, store = json.loads((RETAIL / "truth.json").read_text()), kg.open(tmp_path / "store")
    inputs = [RETAIL / "postgres" / f"setup.{suffix}", RETAIL / "dbt", RETAIL / "postgres" / f"log.{suffix}"]
    for at in order:
        assert store.ingest(inputs[at], namespace=truth["namespace"]).rejected == 0
    *writes, export = store.unexplained().writes
    found = [(w.target.name, w.operation, w.account, sorted(w.columns), w.current, w.statements) for w in writes]
    keys = "table", "operation", "role", "columns", "survives", "statements"
    assert found == [tuple(sorted(w[key]) if key == "columns" else w[key] for key in keys) for w in truth["writes"]]
    for write, known in zip(writes, truth["writes"], strict=True):
        assert not known.get("in_final_report") or "rpt_category_sales" in str(write.reaches)
    assert (export.operation, export.reads[0].name) == ("copy_to", truth["exports"][0]["table"])
    assert (len(store.runs().runs), b"CANARY" in journal_text(store)) == (2, False)


def test_a_log_of_which_a_write_is_refused_watches_nothing(store, tmp_path):
    (rule := tmp_path / "rule.ttl").write_text(
        "@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix lin: <urn:lineage-kg:ns#> ."
        "<urn:team:rule> a sh:NodeShape ; sh:targetClass lin:LoggedWrite ; sh:property <urn:team:account> ."
        '<urn:team:account> sh:path lin:account ; sh:in ("loader") .'
    )
    store.shapes(add=rule)
    (log := Log()).session("analyst", "BEGIN", "UPDATE public.sales SET amount = 0", "COMMIT")
    path = log.save(tmp_path / "log.json")
    refused = store.ingest(path, namespace=NAMESPACE)
    assert any("does not count as watched" in finding.message for finding in refused.findings)
    assert not store.unexplained().watched
    store.shapes(remove="rule.ttl")
    assert not store.ingest(path, namespace=NAMESPACE).rejected
    assert (len(store.unexplained().writes), len(store.unexplained().watched)) == (1, 1)


def test_a_write_is_kept_out_of_a_column_only_if_all_that_it_set_is_known(store):
    bodies = {
        "one": "UPDATE one SET x = y WHERE y > 0",
        "constant": "UPDATE constant SET x = y, z = 0 WHERE y > 0",
        "zeroed": "UPDATE zeroed SET x = y",
        "mixed": "UPDATE mixed SET x = y; DELETE FROM mixed WHERE y > 0",
        "merged": "MERGE INTO merged USING one ON one.y = merged.y WHEN NOT MATCHED THEN INSERT (x) VALUES (one.y)",
    }
    log, reaches = Log(), {}
    tables = (f"CREATE TABLE {name} (x int, y int, z int)" for name in bodies)
    procedures = (f"CREATE PROCEDURE fix_{name}() LANGUAGE sql AS $$ {body} $$" for name, body in bodies.items())
    zero = "CREATE FUNCTION zero() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.z := 0; RETURN NEW; END $$"
    trigger = "CREATE TRIGGER t BEFORE UPDATE ON zeroed FOR EACH ROW EXECUTE FUNCTION zero()"
    log.session("owner", *tables, *procedures, zero, trigger)
    log.session("analyst", "UPDATE zeroed SET x = 1 WHERE y = 2")
    log.session("dba", *(f"CALL fix_{name}()" for name in bodies))
    ingest(store, log)
    for name in bodies:
        found = {column: store.dossier(f"shop.public.{name}", column=column).unexplained for column in "xz"}
        reaches[name] = "".join(c for c, writes in found.items() if any(w.account == "dba" for w in writes))
    assert reaches == {"one": "x", "constant": "xz", "zeroed": "xz", "mixed": "xz", "merged": "xz"}
    assert "analyst" in {write.account for write in store.trace("shop.public.zeroed", column="z").outside_writes}


def test_a_trace_names_a_write_into_its_start_though_that_left_no_edge(store, run):
    (log := Log()).session("analyst", "UPDATE a SET x = 1 WHERE y = 2")
    [write] = ingest(store, log).writes
    assert "1 unexplained write into it, by analyst" in run("trace", "shop.public.a").stdout
    assert store.trace("shop.public.a", column="other").outside_writes == ()
    store.justify(write.id, agent="Steward", evidence="FIX-1", reason="a typo")
    assert "1 logged correction into it, by analyst" in run("impact", "shop.public.a").stdout

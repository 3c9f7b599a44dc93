"""Makes every public Python call, to learn which classes a program gets its hands on."""

import kg
from kg.importers.sql.analysis import analyse
from kg.importers.sql.catalog import Catalog
from kg.recorder import Table, Unknown
from tests.promises.doors import ROOT, kept_ids, kept_store, remote_store


def results(folder):
    """All that the calls return or raise, and the objects that a program builds to pass to them."""
    return [*_questions(folder), *_writes(folder), *_recording(folder), *_errors(folder), *_sql()]


def _questions(folder):
    store, chosen = kg.open(kept_store(folder / "store")), kept_ids()["chosen"]
    yield from (store, store.as_of("2026-01-01"), store.datasets(), store.runs(), store.runs("R1"), store.edges())
    yield from (store.trace("mart.report"), store.impact("vendor.feed"), store.depends("mart.revenue", "vendor.drop"))
    yield from (store.explain(chosen["confirmed"]), store.explain(chosen["tombstoned"]), store.reproducible("R1"))
    yield from (store.diff("rev-0901", "rev-0902"), store.reconcile("R1"), store.coverage("revenue"), store.gaps())
    yield from (store.tagged("pii"), store.disagreements(), store.match("vendor.drop"), store.query("upstream"))
    yield from (store.history(), store.shapes(), store.index())


def _writes(folder):
    store = kg.open(folder / "small")
    yield store.ingest(ROOT / "examples" / "retry-and-correction")
    edge = store.edges().edges[0].id
    yield from (decide(edge, agent="Steward") for decide in (store.confirm, store.retract, store.tombstone))
    yield from (store.validate(), store.verify(), store.rebuild(), store.backup(folder / "backup"))
    with store as entered, entered.held() as held:
        yield from (entered, held)
    with remote_store() as url:
        yield from (store.publish(url), store.at_endpoint(url))


def _recording(folder):
    source, target, unknown = Table("orders", "s1"), Table("totals", "s2"), Unknown("nobody asked")
    recorder = kg.open(folder / "recorded").record("total", namespace="shop", inputs=[source], region=unknown)
    with recorder as run:
        with run.attempt() as attempt:
            attempt.read(source)
            attempt.materialized(attempt.declare(target), rows=1)
        run.publish(target)
    return recorder, run, attempt, source, unknown


def _errors(folder):
    store = kg.open(folder / "small")
    for call in (
        lambda: store.ingest(folder / "missing"),
        lambda: store.trace("missing"),
        lambda: store.query("SELECT {"),
        lambda: store.as_of("no time"),
        lambda: kg.open(folder / "missing").runs(),
    ):
        try:
            call()
        except kg.KgError as error:
            yield error


def _sql():
    catalog = Catalog({("raw", "people"): ["id"]})
    return catalog, analyse("select id from raw.people", dialect="postgres", catalog=catalog, target=("people",))

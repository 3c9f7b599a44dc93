"""A logged write into a perimeter's table is in the way of a no until it is explained. Then its SQL is followed."""

import pytest

from tests.logs.support import NAMESPACE, Log
from tests.questions.test_standing import record, standing
from tests.support import AIRFLOW, feed, job, table

EDITS = {
    "fixed": "update public.fixed set x = x + 1",
    "joined": "update public.joined set x = 0 from public.people p where p.email = 'a' and p.id = x",
    "opaque": "update public.opaque set x = peek(x)",
}


def test_an_explained_write_is_followed_by_its_sql(store, tmp_path):
    def named(name, *columns):
        return table(f"shop.public.{name}", NAMESPACE, schema={"fields": [{"name": column} for column in columns]})

    def answer(name, column="email"):
        return store.depends(f"shop.public.{name}", "shop.public.people", source_column=column, perimeter="risk")

    for minute, name in enumerate(EDITS):
        query = {"sql": {"query": f"create table shop.public.{name} as select id as x from shop.public.people"}}
        ends = [named("people", "id", "email")], [named(name, "x")]
        feed(store, job(name, 10 + 2 * minute, *ends, job="bank", producer=AIRFLOW, job_facets=query))
    record(store, standing())
    log = Log()
    for sql in EDITS.values():
        log.session("analyst", sql)
    store.ingest(log.save(tmp_path / "log.json"), namespace=NAMESPACE)
    assert "holds an unexplained update by analyst" in answer("fixed").obstacle

    for write in store.unexplained().writes:
        store.justify(write.id, agent="Risk officer", evidence="T-1", reason="agreed")
    assert [answer(name).verdict for name in EDITS] == ["no", "yes", "unknown"]
    assert any("which Risk officer explained" in text for text in answer("fixed").assumptions)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("move", "name"), [("schema one rename to two", "two.s"), ("table one.s rename to u", "one.u")]
)
def test_a_logged_rename_takes_a_trigger_along(store, tmp_path, move, name):
    copies = "begin insert into public.audit (v) values (new.v); return new; end"
    log = Log()
    log.session("owner", f"create function public.f() returns trigger language plpgsql as $$ {copies} $$")
    log.session("owner", "create trigger g after insert on one.s for each row execute function public.f()")
    log.session("owner", f"alter {move}")
    log.session("analyst", f"insert into {name} (v) select email from public.people")
    store.ingest(log.save(tmp_path / "log.json"), namespace=NAMESPACE)
    assert store.depends("shop.public.audit", "shop.public.people").verdict == "yes"


@pytest.mark.slow
def test_a_logged_trigger_may_be_in_a_later_schema_of_the_search_path(store, tmp_path):
    log = Log()
    log.session("owner", "set search_path = one, two", "create trigger g after insert on s execute function f()")
    log.session("analyst", "insert into two.s (v) select email from public.people")
    store.ingest(log.save(tmp_path / "log.json"), namespace=NAMESPACE)
    found = store.gaps()
    assert any("whether it is on this table" in gap.reason for gap in (*found.gaps, *found.unplaced))

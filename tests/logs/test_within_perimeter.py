"""A logged write into a perimeter's table is in the way of a no until it is explained. Then its SQL is followed."""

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

"""A nightly job whose SQL can change, and a perimeter around it."""

from tests.support import job

STEWARD = {"agent": "Data steward"}
SQL = "create or replace table mart as select id, email, amount from src"
CHANGED = SQL + " where amount > 0"
DAY = 24 * 60


def night(number, sql=SQL):
    facets = {"sql": {"query": sql, "dialect": "duckdb"}}
    return job(f"night{number}", number * DAY, ["src"], ["mart"], job="nightly", job_facets=facets)


def of(store, column="email"):
    """The current assertions into one column, the earliest first."""
    return sorted((e for e in store.edges().edges if e.target.column == column), key=lambda e: e.occurred_at)


def close(store):
    path = store.path.parent / "perimeter.yaml"
    path.write_text("""
        namespace: db
        perimeters:
          - {id: risk, revision: 1, systems: [db], granularity: [dataset, field], world: closed,
             closes: {pipelines: [nightly], from: 2026-01-01}, agent: Data steward, date: 2026-01-01}
    """)
    assert store.ingest(path).rejected == 0

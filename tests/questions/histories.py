"""Short ways to write a history of tables."""

import re

from tests.support import AIRFLOW, SPARK, job, table

COLUMNS = {"fields": [{"name": "x"}, {"name": "y"}]}


def ran(*scripts, start=0, system="duckdb", end="COMPLETE"):
    """A task for each script, ten minutes apart. Tables are single letters, and a, b and c have the columns x and y."""
    events = []
    for number, sql in enumerate(scripts):
        minute, names = start + 10 * number, sorted(set(re.findall(r"\b[a-w]\b", sql)))
        listed = [table(name, f"{system}://db", schema=COLUMNS) for name in names if name in "abc"]
        outputs = [table(name, f"{system}://db") for name in re.findall(r"(?:table|view|into|^update) ([d-w])\b", sql)]
        inputs = [*listed, *(table(name, f"{system}://db") for name in re.findall(r"from ([d-w])\b", sql))]
        facets = {"sql": {"query": sql, "dialect": system}}
        events += job(f"task{minute}", minute, inputs, outputs, end, producer=AIRFLOW, job_facets=facets)
    return events


def changed(name, change, former=None, **facets):
    lifecycle = {"lifecycleStateChange": change, **({"previousIdentifier": table(former)} if former else {})}
    return table(name, lifecycleStateChange=lifecycle, **facets)


def spark(minute, inputs, *outputs):
    return job(f"spark{minute}", minute, inputs, outputs, producer=SPARK)


def sources(store, target, candidates="abc", **options):
    """The candidates on which a target is said to depend. Trace and impact must agree with that."""
    known = {dataset.name for dataset in store.datasets().datasets}
    candidates = [name for name in candidates if name in known]
    found = {name for name in candidates if store.depends(target, name, **options).verdict == "yes"}
    assert found == evidenced(store.trace(target, **options)) & set(candidates)
    assert found == {name for name in candidates if target in evidenced(store.impact(name, **options))}
    return "".join(sorted(found))


def evidenced(trace):
    return {node.name for node in trace.nodes if node.basis == "evidenced"}


def nodes(trace):
    return {str(node): node.basis for node in trace.nodes}

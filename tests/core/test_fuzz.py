"""Mutated input is taken or refused, never a crash. What is taken leaves a store that conforms and answers.

`KG_FUZZ=2000 pytest tests/core/test_fuzz.py` runs that many examples for each reader.
"""

import json
import os
import shutil
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import kg
from tests.support import EXAMPLES, ROOT, SPARK, columns, field, job, pinned

pytestmark = pytest.mark.slow

TEMPLATES = ROOT / "kg" / "sources" / "authored" / "templates"
ODD_VALUES = [
    *(None, True, 0, -1, 2.5, 10**30, float("nan"), [], {}, [None], [[]], [{}], {"": None}, {"name": 1}),
    *("", " ", "0", "-1", "none", "unknown", "a\nb", "\x00", "\ud800", '<a> "b" \\', "é\u202e😀", "x" * 3000),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2026-02-30", "1970-01-01", "a@b@c", "a..b", "://"),
]
ODD_TEXT = [*"\"'\\\n\r\t ,;:#@&*!|<>[]{}()-.0\x00\ufeff", "--", "/*", "^^", "_:b", "\\u", "\udcff", "1e999", "null"]
PROV = """@prefix prov: <http://www.w3.org/ns/prov#> . @prefix ex: <http://example.org/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:chart a prov:Entity ; prov:wasDerivedFrom ex:table ; prov:wasGeneratedBy ex:draw ;
    prov:qualifiedDerivation [ a prov:Derivation ; prov:entity ex:raw ; prov:hadActivity ex:draw ] .
ex:draw a prov:Activity ; prov:used ex:table ; prov:endedAtTime "2026-01-01T00:00:00Z"^^xsd:dateTime .
"""
SQL = """create table mart.totals as with paid as (select o.*, c.region from raw.orders o join raw.customers c
using (customer_id) where o.state = 'paid') select region, sum(amount) over (order by day) as total from paid;
merge into mart.stock t using raw.moves s on t.id = s.id when matched then update set n = t.n + s.n;
"""


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def spark_events():
    lineage = columns([field("a", "k", "INDIRECT/FILTER")], x=[field("a", "x", "DIRECT/IDENTITY")])
    more = {
        "schema": {"fields": [{"name": "x", "type": "struct", "fields": [{"name": "y", "type": "int"}]}]},
        "symlinks": {"identifiers": [{"namespace": "hive", "name": "b", "type": "TABLE"}]},
        "dataQualityAssertions": {"assertions": [{"assertion": "not_null", "success": True, "column": "x"}]},
        "subset": {"outputCondition": {"type": "partition", "partitions": [{"dimensions": {"day": "1"}}]}},
        "tags": {"tags": [{"key": "pii", "value": "true", "field": "x"}]},
        "outputStatistics": {"rowCount": 3},
    }
    window = {"nominalStartTime": "2026-01-01T00:00:00Z", "nominalEndTime": "2026-01-02T00:00:00Z"}
    output = pinned("b", "2", columnLineage=lineage, **more)
    return job("app", 0, [pinned("a", "1")], [output], producer=SPARK, nominalTime=window)


@cache
def trees():
    """Each sample is some files that belong together, as JSON text. YAML's reader takes that too."""

    def scenario(name):
        return {path.name: YAML(typ="base").load(path) for path in sorted((EXAMPLES / name).glob("*.yaml"))}

    build = EXAMPLES / "dbt" / "05-retry"
    artifacts = {path.name: json.loads(path.read_text()) for path in sorted(build.glob("*.json"))}
    samples = {
        "airflow": {"events.json": json_lines(EXAMPLES / "airflow" / "events.jsonl")[:9]},
        "spark": {"events.json": spark_events()},
        "dbt": artifacts | {"events.json": json_lines(build / "events.jsonl")},
        "manifests": scenario("partial-evidence"),
        "corrections": scenario("retry-and-correction"),
    }
    return {name: json.dumps(files) for name, files in samples.items()}


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


def mutate_tree(random, files):
    for _ in range(random.randint(1, 4)):
        found = [place for tree in files.values() for place in places(tree)]
        (parent, key), (other, other_key) = random.choice(found), random.choice(found)
        namesakes = [tree[name] for tree, name in found if name == key]
        if random.random() < 0.2:
            del parent[key]
        else:
            choices = [random.choice(ODD_VALUES), random.choice(ODD_VALUES), random.choice(namesakes), other[other_key]]
            parent[key] = json.loads(json.dumps(random.choice(choices)))
    return files


def mutate_text(random, text):
    for _ in range(random.randint(1, 4)):
        parts = text.splitlines(keepends=True) if random.random() < 0.4 else list(text)
        start = random.randrange(len(parts) + 1)
        other = random.randrange(len(parts) + 1)
        parts[start : start + random.choice((0, 1, 1, 3))] = random.choice(
            ([], [random.choice(ODD_TEXT)], parts[other : other + 2])
        )
        text = "".join(parts)
    return text


def ingest_and_ask(folder):
    store = kg.open(folder / "store")
    with suppress(kg.InputError):
        result = store.ingest(sorted((folder / "input").iterdir()), namespace="db")
        assert not result.rejected or any(finding.severity == "violation" for finding in result.findings)
        if result.accepted:
            with store.held() as held:
                assert held.validate().conforms
                ask_everything(held)
    shutil.rmtree(folder)


def ask_everything(store):
    answers = [store.edges(), store.gaps(), store.disagreements()]
    for run in store.runs().runs:
        answers += store.runs(run.id), store.reproducible(run.id), store.diff(run.id, run.id)
        with suppress(kg.KgError):
            answers.append(store.reconcile(run.id))
    for dataset in store.datasets().datasets[:4]:
        answers += (ask(dataset.name, namespace=dataset.namespace) for ask in (store.trace, store.impact))
    json.dumps([answer.to_json() for answer in answers], ensure_ascii=False, allow_nan=False).encode()
    for form in ("turtle", "openlineage"):
        store.export(form, note=lambda _: None).encode()


def fuzzed(test):
    examples = int(os.environ.get("KG_FUZZ", "6"))
    seeded = settings(max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    return seeded(given(random=st.randoms(use_true_random=True))(test))


def written(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "input").mkdir()
    for name, text in files.items():
        (folder / "input" / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    return folder


@pytest.mark.parametrize("sample", ["airflow", "spark", "dbt", "manifests", "corrections"])
@fuzzed
def test_values_of_the_wrong_kind(tmp_path_factory, sample, random):
    files = mutate_tree(random, json.loads(trees()[sample]))
    texts = {name: json.dumps(tree, indent=1) for name, tree in files.items()}
    ingest_and_ask(written(tmp_path_factory, texts))


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    store = kg.open(tmp_path_factory.mktemp("export") / "store")
    store.ingest(EXAMPLES / "retry-and-correction")
    return {
        "events.jsonl": ["".join(json.dumps(event) + "\n" for event in spark_events())],
        "steward.yaml": [path.read_text() for path in sorted(TEMPLATES.glob("*.yaml"))],
        "sheet.csv": [path.read_text() for path in sorted(TEMPLATES.glob("*.csv"))],
        "export.ttl": [store.export()],
        "prov.ttl": [PROV],
        "script.sql": [SQL],
    }


@pytest.mark.parametrize("name", ["events.jsonl", "steward.yaml", "sheet.csv", "export.ttl", "prov.ttl", "script.sql"])
@fuzzed
def test_broken_text(tmp_path_factory, texts, name, random):
    ingest_and_ask(written(tmp_path_factory, {name: mutate_text(random, random.choice(texts[name]))}))

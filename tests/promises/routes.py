"""What a running `kg serve` answers today."""

from tests.promises import json_shape
from tests.promises.doors import event, kept_ids

TOKENS = {"KG_READ_TOKEN": "for-reading", "KG_WRITE_TOKEN": "for-writing"}
READER, WRITER = ({"Authorization": f"Bearer {token}"} for token in TOKENS.values())

_WALK = "namespace=demo&column=amount&run=rev-0901&depth=2&evidenced=true&values=true&latest=true&intended=false"
# Between them, these use every parameter of the API.
URLS = f"""
/healthz
/api/v1/datasets?text=mart&namespace=demo&as_of=2100-01-01
/api/v1/runs?run=R1
/api/v1/runs?pipeline=revenue&last=1
/api/v1/edges?run=R1
/api/v1/trace?name=mart.revenue&snapshot=v7&{_WALK}
/api/v1/impact?name=raw.orders&snapshot=s41&{_WALK}
/api/v1/depends?target=mart.revenue&source=raw.orders&run=rev-0901&namespace=demo&source_namespace=demo
/api/v1/depends?target=mart.revenue&source=raw.orders&target_column=amount&source-column=amount
/api/v1/explain?id=CONFIRMED
/api/v1/reproducible?run=R1
/api/v1/reproducible?dataset=mart.revenue&snapshot=v9&namespace=demo
/api/v1/diff?left=rev-0901&right=rev-0902
/api/v1/reconcile?run=R1
/api/v1/coverage?perimeter=revenue&revision=1
/api/v1/gaps
/api/v1/tagged?tag=pii&intended=false
/api/v1/disagreements?name=clinic.stg.visits&namespace=postgres://host1:5432&run=01a05a43-fc00-72c3
/api/v1/validate
/api/v1/history
/api/v1/refused
/api/v1/trace?name=mart.revenu
/api/v1/trace
/sparql
/
/search?q=revenue
/lineage?name=mart.revenue&direction=upstream
/lineage?name=mart.revenue&format=csv
/edge?id=CONFIRMED
/runs
/run?id=R1
/depends?target=mart.revenue&source=vendor.drop
/coverage
/findings
/dossier?name=mart.revenue&snapshot=v9
/query?library=upstream
"""
SELECT, CONSTRUCT = "SELECT ?run { ?run a lin:Run }", "CONSTRUCT WHERE { ?run a lin:Run }"
MEDIA_TYPES = {
    SELECT: [
        "application/sparql-results+json",
        "application/sparql-results+xml",
        "text/csv",
        "text/tab-separated-values",
    ],
    CONSTRUCT: ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"],
}


def routes(client):
    """Each request's status and media type, and the top-level keys of a JSON reply."""
    for request, reply in _exchanges(client):
        media_type = reply.headers.get("content-type", "").partition(";")[0]
        yield f"{request} -> {reply.status_code} {media_type}".strip()
        if media_type == "application/json":
            # The deeper keys are those of the command line, which has its own list.
            paths = (path for path in json_shape.key_paths(reply.json()) if path.count(".") == 1 and " " not in path)
            yield from (f"{request.partition('?')[0]} has {path}" for path in paths)


def _exchanges(client):
    confirmed = kept_ids()["chosen"]["confirmed"]
    for url in URLS.split():
        yield f"GET {url}", client.get(url.replace("CONFIRMED", confirmed), headers=READER)
    for query, media_types in MEDIA_TYPES.items():
        for media_type in media_types:
            headers = READER | {"Accept": media_type}
            yield f"GET /sparql {query.split()[0]}", client.get("/sparql", params={"query": query}, headers=headers)
    yield "POST /sparql as a form", client.post("/sparql", data={"query": SELECT}, headers=READER)
    direct = READER | {"Content-Type": "application/sparql-query"}
    yield "POST /sparql as a query", client.post("/sparql", content=SELECT, headers=direct)
    yield "POST /api/v1/lineage", client.post("/api/v1/lineage", json=event("START", "sent"), headers=WRITER)
    batch = [event("COMPLETE", "sent", 1), {"eventType": "START"}]
    yield "POST /api/v1/lineage/batch", client.post("/api/v1/lineage/batch", json=batch, headers=WRITER)
    yield "GET /healthz without a token", client.get("/healthz")
    yield "GET /api/v1/runs without KG_READ_TOKEN", client.get("/api/v1/runs")
    yield "POST /api/v1/lineage without KG_WRITE_TOKEN", client.post("/api/v1/lineage", json=event("START", "sent"))

"""Where a remote graph is, and how its write endpoints follow from its query endpoint."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from kg.errors import KgError
from kg.rdf.terms import iri

GRAPH = "urn:lineage-kg:graph"
DEFAULT = "default"
"""In place of a graph's IRI: the server's own default graph."""


@dataclass(frozen=True)
class Address:
    endpoint: str
    graph: str = GRAPH
    update_url: str | None = None
    graph_store_url: str | None = None

    def __post_init__(self) -> None:
        for url in self.urls:
            _check(url)
        try:
            if self.graph != DEFAULT:
                iri(self.graph)
        except ValueError:
            raise KgError(f"a graph is named by an absolute IRI, such as {GRAPH}") from None

    @property
    def urls(self) -> list[str]:
        return [url for url in (self.endpoint, self.update_url, self.graph_store_url) if url is not None]

    def __str__(self) -> str:
        graph = "the default graph" if self.graph == DEFAULT else f"the graph {self.graph}"
        return f"{graph} at {shown(self.endpoint)}"

    def write_urls(self, server: str, signed_in: bool) -> tuple[str, str | None]:
        """The URLs for SPARQL Update and, if known, the Graph Store Protocol. `server` is the server's name."""
        if self.update_url:
            return self.update_url, self.graph_store_url
        url, mark, query = self.endpoint.partition("?")
        url = url.rstrip("/")
        base, _, last = url.rpartition("/")
        store = None
        if "Virtuoso" in server and last.startswith("sparql"):
            suffix = "-auth" if signed_in else ""
            update, store = f"{base}/sparql{suffix}", f"{base}/sparql-graph-crud{suffix}"
        elif "Oxigraph" in server and last in ("query", "sparql"):
            update, store = f"{base}/update", f"{base}/store"
        elif base.endswith("/repositories"):
            update, store = f"{url}/statements", f"{url}/rdf-graphs/service"
        elif last == "query" or ("Fuseki" in server and last == "sparql"):
            update = f"{base}/update"
        else:
            update = url
        return update + mark + query, self.graph_store_url or (store and store + mark + query)


def shown(url: str) -> str:
    """The URL without its query string, which may hold an API key."""
    return re.split(r"[?#]", url)[0]


def _check(url: str) -> None:
    """No message repeats the URL: a faulty one may hold a password."""
    if "@" in url.partition("?")[0]:
        raise KgError(
            "a server's URL must not hold credentials. "
            "Set KG_SPARQL_USER and KG_SPARQL_PASSWORD, or KG_SPARQL_TOKEN, in the environment."
        )
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and re.fullmatch(r'[!"$-~]+', url):
            return
    except ValueError:
        pass
    raise KgError("a server's URL is written as https://HOST/PATH or http://HOST:PORT/PATH, in ASCII and with no #")

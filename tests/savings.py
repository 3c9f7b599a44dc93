"""A pytest plugin that cuts costs which most tests pay, and which none of them is about."""

import gc
import os
import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

import pytest
from rdflib.plugins.sparql import prepareQuery
from rdflib.plugins.sparql.processor import SPARQLProcessor

from kg.index.embedded import EmbeddedIndex
from kg.storage import past
from tests.open_once import generations_open_once

_IN_MEMORY = Path("/dev/shm")


def pytest_configure():
    # Each commit is synced to disk, which is a fifth of the tests' time. Folders in memory spare them that.
    if "TMPDIR" not in os.environ and os.access(_IN_MEMORY, os.W_OK) and shutil.disk_usage(_IN_MEMORY).free > 2**32:
        os.environ["TMPDIR"] = tempfile.tempdir = str(_IN_MEMORY)
    # RocksDB starts threads in bursts of 15 as it opens an index, and glibc keeps the stacks of only a few for reuse.
    # This reaches the processes that start from here on: pytest's workers, and what they start.
    os.environ.setdefault("GLIBC_TUNABLES", f"glibc.pthread.stack_cache_size={2**28}")
    # As in the command line, the collector need not look often.
    gc.set_threshold(200_000)


def pytest_collection_finish():
    """The modules and the tests themselves stay to the end, so the collector need not go through them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _generations_open_once():
    with generations_open_once():
        yield


@pytest.fixture
def opening_anew(monkeypatch):
    """Each question opens its generation, as it does for users."""
    monkeypatch.setattr(past, "EmbeddedIndex", EmbeddedIndex)


@pytest.fixture(scope="session", autouse=True)
def _rdflib_parses_once():
    """pySHACL sends the text of a shape's query for each focus node, and rdflib is slow to parse it."""
    ask = SPARQLProcessor.query
    prepared = lru_cache(lambda text, prefixes, base: prepareQuery(text, dict(prefixes), base))

    def query(self, asked, bindings=None, prefixes=None, base=None):
        asked = prepared(asked, tuple((prefixes or {}).items()), base) if isinstance(asked, str) else asked
        return ask(self, asked, bindings, prefixes, base)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SPARQLProcessor, "query", query)
        yield

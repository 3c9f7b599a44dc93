"""Sorts more text than memory should hold."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from kg.errors import StoreError


def sorted_on_disk(items: Iterable[str]) -> Iterator[str]:
    """The distinct items, sorted. SQLite spills to a temporary file that it removes itself."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.execute("CREATE TABLE items (item TEXT)")
            db.executemany("INSERT INTO items VALUES (?)", ((item,) for item in items))
            for (item,) in db.execute("SELECT item FROM items GROUP BY item ORDER BY item"):
                yield item
    except sqlite3.Error as error:
        raise StoreError(f"a temporary file cannot be written: {error}. TMPDIR names another folder.") from None

"""Which index a store uses: a file in its folder names a remote one. It never holds a credential."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from kg.errors import KgError, StoreError
from kg.index.remote.address import Address
from kg.model.results import Result

FILE = "index.json"


@dataclass(frozen=True)
class IndexChoice(Result):
    index: str
    """`embedded` or `remote`."""
    endpoint: str | None = None
    graph: str | None = None

    @classmethod
    def of(cls, address: Address | None) -> "IndexChoice":
        return cls("embedded") if address is None else cls("remote", address.endpoint, address.graph)


def remote_index(folder: Path) -> Address | None:
    try:
        return Address(**json.loads((folder / FILE).read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, AttributeError, KgError):
        raise StoreError(f"{folder / FILE} is damaged. `kg index URL` or `kg index embedded` replaces it.") from None


def check_keepable(address: Address) -> None:
    if any("?" in url or ";" in url for url in address.urls):
        raise KgError("the URL of an index is kept in a file, so it must have no part after ? or ; that may be a key")


def keep(folder: Path, address: Address | None) -> None:
    if address is None:
        (folder / FILE).unlink(missing_ok=True)
    else:
        draft = folder / f"{FILE}.new"
        draft.write_text(json.dumps(asdict(address), indent=2) + "\n", encoding="utf-8")
        draft.replace(folder / FILE)

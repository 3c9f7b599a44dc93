"""Where the hand-written RDF files are: inside an installed package, or at the top of a checkout."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def folder(name: str) -> Path:
    """The `ontology`, `shapes` or `queries` folder."""
    bundled = _PACKAGE / "_bundled" / name
    return bundled if bundled.is_dir() else _PACKAGE.parent / name


def shape_files() -> list[Path]:
    return sorted(folder("shapes").glob("*.ttl"))


def ontology_files() -> list[Path]:
    return sorted(folder("ontology").glob("*.ttl"))


@cache
def profile_version() -> str:
    text = (folder("ontology") / "profile.ttl").read_text(encoding="utf-8")
    return str(re.findall(r'owl:versionInfo "([^"]+)"', text)[0])


@cache
def profile_digest() -> str:
    """SHA-256 over the ontology and the shapes, whatever line ends the checkout gave them."""
    digest = hashlib.sha256()
    for path in ontology_files() + shape_files():
        digest.update(f"{path.parent.name}/{path.name}\n{path.read_text(encoding='utf-8')}".encode())
    return f"sha256:{digest.hexdigest()}"

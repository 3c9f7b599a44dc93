"""The lists in `released/`: one fact about the release on each line. No line is ever changed or removed."""

from tests.promises.doors import HERE

FOLDER = HERE / "released"


def released(name):
    return (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines()


def lost(name, today):
    """The released facts that are not among today's. New facts do no harm."""
    return sorted(set(released(name)) - set(today))

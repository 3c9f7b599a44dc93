"""Which logged writes to show, where there is no room for all."""

from collections import Counter
from collections.abc import Sequence

from kg.questions.logs.listing import ShownWrite


def most_telling(writes: Sequence[ShownWrite]) -> list[ShownWrite]:
    """Those that are still in some table first. Then an account's rare write before a loader's daily ones."""
    by_account = Counter(write.account for write in writes)
    return sorted(writes, key=lambda w: (w.current or bool(w.still_in), -by_account[w.account], w.at), reverse=True)

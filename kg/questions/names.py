"""Which names stand for one table. A name stands for one table at a time, so not every alias joins two for good."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from kg.model.codes import AliasKind
from kg.model.datasets import Alias
from kg.model.grouping import Groups
from kg.model.references import DatasetReference
from kg.model.runs import is_attempt
from kg.model.times import parse_time
from kg.model.writes import Write
from kg.sparql.protocol import Row

_SCHEMES = {"s3a": "s3", "s3n": "s3", "abfs": "abfss", "wasb": "wasbs", "gcs": "gs", "postgresql": "postgres"}
FILE_SCHEMES = ("s3", "abfs", "wasb", "gs:", "gcs:", "hdfs", "dbfs", "file")
_PARTITION = re.compile(r"/[^/=]+=[^/]*$")


def spelling(dataset: DatasetReference) -> DatasetReference:
    """One spelling for all those that OpenLineage's clients treat as the same place."""
    scheme, mark, rest = dataset.namespace.partition("://")
    return DatasetReference(_SCHEMES.get(scheme, scheme) + mark + rest.rstrip("/"), dataset.name.strip("/"))


def lookalike_places(datasets: Iterable[DatasetReference]) -> list[list[DatasetReference]]:
    """Groups of names that may hold the same files: one place in several spellings, or a folder and its partitions."""
    groups: Groups[DatasetReference] = Groups()
    spelled = defaultdict(list)
    for dataset in datasets:
        spelled[spelling(dataset)].append(dataset)
    for place, same in spelled.items():
        groups.join(*same)
        folder = place.name
        while partition := _PARTITION.search(folder):
            folder = folder[: partition.start()]
            groups.join(*same, *spelled.get(DatasetReference(place.namespace, folder), ()))
    return [group for group in groups.all() if len(group) > 1]


class Names:
    def __init__(
        self,
        aliases: Sequence[Alias],
        renames: Callable[[], Sequence[Write]],
        uses: Callable[[Collection[str]], Iterable[Row]],
        also: Iterable[Sequence[DatasetReference]] = (),
    ) -> None:
        """`uses` gives the rows of the query of that name. `also` are further groups to take for one table each."""
        self._groups: Groups[DatasetReference] = Groups()
        self.joining: list[Alias] = []
        """The aliases whose two names stand for one table at all times."""
        self.shared: dict[DatasetReference, list[tuple[datetime, DatasetReference]]] = {}
        """Each name that points at several places, with the time from which it stands for each of them."""
        self.disputed: dict[DatasetReference, list[DatasetReference]] = {}
        """Each name that points at several places at once, and so stands for none of them."""
        by_kind = {kind: [alias for alias in aliases if alias.kind is kind] for kind in AliasKind}
        pointing = defaultdict(list)
        for alias in by_kind[AliasKind.SYMLINK]:
            pointing[alias.alias].append(alias)
        several = {name: found for name, found in pointing.items() if len({spelling(a.alias_of) for a in found}) > 1}
        doubtful = [*by_kind[AliasKind.RENAME], *(alias for found in several.values() for alias in found)]
        self._uses = {
            (row["dataset"].value, row["use"].value): (parse_time(row["first"].value), parse_time(row["last"].value))
            for row in uses({name.iri for alias in doubtful for name in (alias.alias, alias.alias_of)})
        }
        self._join(by_kind[AliasKind.STEWARD])
        self._join(alias for alias in by_kind[AliasKind.SYMLINK] if alias.alias not in several)
        self._join(self._plain_renames(by_kind[AliasKind.RENAME], renames() if by_kind[AliasKind.RENAME] else ()))
        for name, found in several.items():
            if len({self._groups.find(alias.alias_of) for alias in found}) == 1:
                self._join(found)
            else:
                self._share(name, {alias.alias_of for alias in found})
        for group in also:
            self._groups.join(*group)
        lesser = {alias.alias for alias in self.joining}
        self.of: dict[DatasetReference, list[DatasetReference]] = {}
        """All the names of each dataset that has several, the preferred one first."""
        for group in self._groups.all():
            group.sort(key=lambda dataset: (dataset in lesser, dataset.namespace, dataset.name))
            self.of.update(dict.fromkeys(group, group))

    def meant(self, name: DatasetReference, moment: datetime | None = None) -> DatasetReference:
        """The place that a name stood for at a time, or else last, under its preferred name."""
        if periods := self.shared.get(name):
            begun = [place for since, place in periods if moment is None or since <= moment]
            name = begun[-1] if begun else periods[0][1]
        return self.of.get(name, [name])[0]

    def places(self, name: DatasetReference) -> list[DatasetReference]:
        """Each place that a name has stood for, the latest first."""
        periods = reversed(self.shared.get(name, []))
        return [self.of.get(place, [place])[0] for _, place in periods] or [self.meant(name)]

    def shared_names(self, place: DatasetReference) -> list[DatasetReference]:
        """The names that stood for a place for a time only."""
        own = self.of.get(place, [place])
        return [name for name, periods in self.shared.items() if any(other in own for _, other in periods)]

    def _join(self, aliases: Iterable[Alias]) -> None:
        for alias in aliases:
            self.joining.append(alias)
            self._groups.join(alias.alias_of, alias.alias)

    def _times(self, dataset: DatasetReference, *uses: str) -> list[datetime]:
        return [time for use in uses for time in self._uses.get((dataset.iri, use), ())]

    def _share(self, name: DatasetReference, places: set[DatasetReference]) -> None:
        times = {place: self._times(place, "write", "edge") for place in places}
        periods = sorted(((min(t), max(t), place) for place, t in times.items() if t), key=lambda period: period[:2])
        if len(periods) == len(places) and all(first[1] < second[0] for first, second in pairwise(periods)):
            self.shared[name] = [(since, place) for since, _, place in periods]
        else:
            self.disputed[name] = sorted(places, key=lambda place: (place.namespace, place.name))

    def _plain_renames(self, aliases: Sequence[Alias], renames: Sequence[Write]) -> Iterator[Alias]:
        """Those where no other table had either name, before or afterwards."""
        pairs = {(alias.alias, alias.alias_of) for alias in aliases}
        for alias in aliases:
            old, new = alias.alias, alias.alias_of
            own = [write for write in renames if (write.renamed_from, write.affects) == (old, new)]
            if own:
                plain = len(own) == 1 and self._alone(own[0], old, new, renames)
            else:
                # An older export gives a rename no time, so only one that shares no name with another is plain.
                plain = not any({old, new} & set(pair) for pair in pairs - {(old, new)})
            if plain:
                yield alias

    def _alone(self, rename: Write, old: DatasetReference, new: DatasetReference, renames: Sequence[Write]) -> bool:
        at, begun = rename.occurred_at, rename.not_before or rename.occurred_at
        # An event about a dataset alone may come long after the rename, when the new name is in use already.
        timely = is_attempt(rename.written_by)
        freed = [*self._times(new, "drop"), *(other.occurred_at for other in renames if other.renamed_from == new)]
        return (
            all(time < at for time in self._times(old, "write", "failure"))
            and all(time <= at for time in self._times(old, "edge"))
            and all(at <= time <= min(freed, default=time) for time in self._times(new, "write"))
            and all(time >= begun for time in self._times(new, "edge", "failure") if timely)
            and all(other.occurred_at > at for other in renames if other.renamed_from == new)
            and all(other is rename for other in renames if other.renamed_from == old)
            and not self._times(old, "drop")
        )

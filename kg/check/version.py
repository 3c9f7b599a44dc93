"""One version of a project. A model's SQL is analysed only when a question comes to it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kg.model.references import DatasetReference, Setting
from kg.sql.warehouse import Script


@dataclass(frozen=True, eq=False)
class Model:
    """The code that builds one dataset."""

    dataset: DatasetReference
    file: str | None
    parents: frozenset[DatasetReference]
    code: tuple[str, ...] = ()
    """Its statements, without their string literals where either version is the store's. Empty if it has no SQL."""
    dialect: str | None = None
    helpers: tuple[str, ...] = ()
    """Statements beside its own that it may rest on, such as those that fill a temporary table."""
    digest: str | None = None
    """Of the code as it was written."""
    wording: str | None = None
    """The code, with each table under the name that it has in the base."""
    literals: str | None = None
    """The digest of the literals that `code` lacks."""
    template: str | None = None
    """The digest of what a tool made the SQL from."""
    settings: dict[str, object] = field(default_factory=dict)
    """Whatever else decides its contents, each under the words for it."""
    unseen: str | None = None
    """Why it has no SQL."""
    is_incremental: bool = False
    """Its template has a branch for later builds, and one compilation shows only one branch."""
    keeps_columns: bool = False
    """Its table keeps its columns when the query's change."""
    has_header: bool = False
    """It is a seed, whose file was at hand to give its columns."""
    may_be_altered: bool = False
    """An ALTER changes its table, so its query alone does not give its columns."""
    branch_words: frozenset[str] = frozenset()
    """Those of its incremental branch, compiled or not."""
    template_words: frozenset[str] | None = None
    """Set if its template lists columns that it finds in the warehouse."""

    def looks_up(self, column: str) -> bool:
        """Whether its SQL names this column only because the warehouse had it when the SQL was compiled."""
        return self.template_words is not None and column.casefold() not in self.template_words

    def is_like(self, other: "Model | None") -> bool:
        """Whether the two have the same code, without a closer look."""
        if other is None or self.settings != other.settings:
            return False
        if not (self.code and other.code):
            return self.template == other.template
        return self.digest == other.digest or (self.wording, self.literals) == (other.wording, other.literals)


class Consumer(NamedTuple):
    """An exposure, such as a dashboard."""

    name: str
    kind: str | None
    owners: Sequence[str]
    uses: Sequence[DatasetReference]


class Dependant(NamedTuple):
    """What builds nothing, and fails without the columns that it names: a test, a hook, a config, a report's query."""

    label: str
    file: str | None
    code: tuple[str, ...] = ()
    dialect: str | None = None
    about: DatasetReference | None = None
    names: frozenset[str] = frozenset()
    """The folded columns of `about` that it names outside SQL."""
    lists_all: bool = False
    """It also fails on a column that it does not name."""
    model: DatasetReference | None = None
    """The model that fails with it."""
    is_certain: bool = True
    """False where only its words are known."""


class Version(ABC):
    def __init__(self) -> None:
        self.models: dict[DatasetReference, Model] = {}
        self.owners: dict[DatasetReference, set[str]] = defaultdict(set)
        self.tags: dict[DatasetReference, set[tuple[str | None, Setting]]] = defaultdict(set)
        """Each with its column, or None for the whole dataset."""
        self.consumers: list[Consumer] = []
        self.inlined: dict[str, Model] = {}
        """The ephemeral models that were edited, by the name of the CTE that each becomes."""

    @abstractmethod
    def dependants(self) -> Iterator[Dependant]: ...

    @abstractmethod
    def script(self, dataset: DatasetReference) -> Script:
        """The analysis of a model's code."""

    @abstractmethod
    def columns(self, dataset: DatasetReference) -> tuple[str, ...] | None:
        """All of them in order, or None if they are not all known."""

    @abstractmethod
    def table(self, parts: Sequence[str]) -> DatasetReference | None:
        """The dataset that the SQL means by a name."""

    @cached_property
    def readers(self) -> dict[DatasetReference, list[DatasetReference]]:
        found = defaultdict(list)
        for dataset, model in self.models.items():
            for parent in model.parents - {dataset}:
                found[parent].append(dataset)
        return found


def upstream_first(
    models: dict[DatasetReference, Model], wanted: Iterable[DatasetReference], done: set[DatasetReference]
) -> Iterator[DatasetReference]:
    """The wanted models and their ancestors, without those that are `done`. It adds each one to that set."""
    pending = [(dataset, False) for dataset in wanted][::-1]
    while pending:
        dataset, is_ready = pending.pop()
        if is_ready:
            yield dataset
        elif dataset in models and dataset not in done:
            done.add(dataset)
            pending += [(dataset, True), *((p, False) for p in sorted(models[dataset].parents, key=str))]


class Names:
    """Finds a dataset by the end of its name, in any case. An end that fits two datasets finds neither."""

    def __init__(self) -> None:
        self._ending: dict[tuple[str, ...], DatasetReference | None] = {}

    def add(self, parts: Sequence[str], dataset: DatasetReference) -> None:
        folded = tuple(part.casefold() for part in parts)
        for start in range(len(folded)):
            if self._ending.setdefault(folded[start:], dataset) != dataset:
                self._ending[folded[start:]] = None if start else dataset

    def find(self, parts: Sequence[str]) -> DatasetReference | None:
        return self._ending.get(tuple(part.casefold() for part in parts))

"""A set of `.sql` files as one version. A table's model is all the statements that write it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import add

from kg.check.results import Doubt
from kg.check.statements import is_parsed, statements_of
from kg.check.version import Dependant, Model, Names, Version
from kg.model.codes import Effect
from kg.model.documents import Document
from kg.model.references import DatasetReference
from kg.questions.answers import Ref
from kg.sources.sqlfiles.reading import routines_in
from kg.sql.spelling import has_blanks
from kg.sql.warehouse import Script, Warehouse, file_dataset

_MAX_ROUNDS = 50
_ALTERS_COLUMNS = re.compile(
    r"\balter\s+table\b.*\b(add|drop|rename)\b(?!\s+(constraint|primary|foreign|unique))", re.I | re.S
)
_ROUTINE = re.compile(r"\bcreate\s+(or\s+\w+\s+)?(procedure|proc|function|trigger)\b", re.IGNORECASE)
_DOLLAR_QUOTED = re.compile(r"(\$\w*\$)(.*)\1", re.DOTALL)


def _altered(script: Script) -> dict[DatasetReference, tuple[str, ...]]:
    """The columns that ALTER statements leave each table with."""
    return {c.dataset: c.columns for c in script.changes if c.columns and c.effect is Effect.UPDATE}


class Files(Version):
    def __init__(self, documents: Iterable[Document], written: Mapping[str, str], namespace: str) -> None:
        """`written` has each file's text by its digest. It is empty where versions are compared without literals."""
        super().__init__()
        self._documents = sorted(documents, key=lambda document: (document.body["name"], document.source or ""))
        self._warehouse, self._names, self._written = Warehouse(namespace, None), Names(), written
        self._warehouse.use(routines_in(self._documents, namespace))
        self._scripts = self._read_all()
        writers = defaultdict(list)
        for document, script in zip(self._documents, self._scripts, strict=True):
            for dataset in (*script.reads, *script.writes, *script.created):
                self._names.add(dataset.name.split("."), dataset)
            for dataset in {*script.writes, *script.created, *_altered(script)}:
                writers[dataset].append((document, script))
        last = {change.dataset: change.effect for script in self._scripts for change in script.changes}
        self._writers = {d: own for d, own in writers.items() if last.get(d) is not Effect.DROP}
        self.models = {dataset: self._model(dataset) for dataset in self._writers}

    def _read(self, document: Document, sql: str) -> Script:
        self._warehouse.dialect = document.body["dialect"]
        return self._warehouse.read(sql)

    def _read_all(self) -> list[Script]:
        """In the order of their names, and again until no table's columns are new to a file that reads it."""
        scripts: list[Script] = []
        for _ in range(_MAX_ROUNDS):
            earlier, scripts = scripts, []
            for document in self._documents:
                scripts.append(self._read(document, document.body["sql"]))
                for dataset, columns in {**_altered(scripts[-1]), **scripts[-1].created}.items():
                    self._warehouse.describe(dataset, columns)
            if scripts == earlier:
                break
        return scripts

    def _model(self, dataset: DatasetReference) -> Model:
        documents = [document for document, _ in self._writers[dataset]]
        own, helpers, reads = [], [], set[DatasetReference]()
        for document in documents:
            for text in self._statements(document):
                script = self._read(document, text)
                written = {*script.writes, *script.created, *(change.dataset for change in script.changes)}
                own += [text] if dataset in written else []
                helpers += [] if written & self._writers.keys() else [text]
                reads.update(script.reads if dataset in written else ())
        flows = self.script(dataset).flows
        blanked = (d for d in documents if d.digest not in self._written and has_blanks(d.body["sql"]))
        return Model(
            dataset,
            documents[-1].source,
            frozenset(reads | {flow.source for flow in flows if flow.target == dataset}),
            tuple(own),
            documents[0].body["dialect"],
            helpers=tuple(helpers),
            digest=" ".join(document.body["sql_digest"] for document in documents),
            wording=";".join([*own, *helpers]),
            literals=" ".join(d.body.get("literals") or d.body["sql_digest"] for d in blanked),
            unseen=None if own else "it is written by a routine",
            may_be_altered=any(_ALTERS_COLUMNS.search(text) for text in own),
        )

    def _statements(self, document: Document) -> tuple[str, ...]:
        return statements_of(self._written.get(document.digest, document.body["sql"]), document.body["dialect"])

    def dependants(self) -> Iterator[Dependant]:
        """The statements that write no table, such as a report's query, an index or a routine's body."""
        for document in self._documents:
            label, file, dialect = f"the file {document.body['name']}", document.source, document.body["dialect"]
            for text in self._statements(document):
                script = self._read(document, text)
                if script.changes or script.writes:
                    continue
                if not _ROUTINE.search(text):
                    yield Dependant(label, file, (text,), dialect)
                    continue
                body = found[2] if (found := _DOLLAR_QUOTED.search(text)) else text
                for statement in statements_of(body, dialect):
                    yield Dependant(label, file, (statement,), dialect, is_certain=is_parsed(statement, dialect))

    def unread(self, base: "Files") -> Iterator[Doubt]:
        """The edited files with a statement of which not even the tables are known."""
        same = {document.body["sql_digest"] for document in base._documents}
        for document, script in zip(self._documents, self._scripts, strict=True):
            reasons = {part.reason for part in script.unresolved if part.unread and part.target is None}
            for reason in sorted(reasons) if document.body["sql_digest"] not in same else ():
                yield Doubt(Ref.of(file_dataset(document.source or document.body["name"]).at()), reason)

    def script(self, dataset: DatasetReference) -> Script:
        return reduce(add, (script for _, script in self._writers[dataset]))

    def columns(self, dataset: DatasetReference) -> tuple[str, ...] | None:
        return self._warehouse.columns(dataset)

    def table(self, parts: Sequence[str]) -> DatasetReference | None:
        return self._names.find(parts)

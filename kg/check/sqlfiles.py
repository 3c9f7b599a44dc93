"""A set of `.sql` files as one version. A table's model is all the statements that write it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import add

from kg.check.version import Model, Names, Version
from kg.model.codes import Effect
from kg.model.documents import Document
from kg.model.references import DatasetReference
from kg.sources.sqlfiles.reading import routines_in
from kg.sql.dialects import dialect_named
from kg.sql.spelling import has_blanks
from kg.sql.splitting import split
from kg.sql.warehouse import Script, Warehouse

_MAX_ROUNDS = 50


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
            for dataset in (*script.reads, *script.writes):
                self._names.add(dataset.name.split("."), dataset)
            for dataset in {*script.writes, *script.created}:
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
                for dataset, columns in scripts[-1].created.items():
                    self._warehouse.describe(dataset, columns)
            if scripts == earlier:
                break
        return scripts

    def _model(self, dataset: DatasetReference) -> Model:
        documents = [document for document, _ in self._writers[dataset]]
        own, helpers = [], []
        for document in documents:
            sql = self._written.get(document.digest, document.body["sql"])
            for piece in split(sql, dialect_named(document.body["dialect"])):
                text = "".join(token.text for token in piece.tokens)
                script = self._read(document, text)
                written = {*script.writes, *script.created, *(change.dataset for change in script.changes)}
                own += [text] if dataset in written else []
                helpers += [] if written & self._writers.keys() else [text]
        flows = self.script(dataset).flows
        blanked = (d for d in documents if d.digest not in self._written and has_blanks(d.body["sql"]))
        return Model(
            dataset,
            documents[-1].source,
            frozenset(flow.source for flow in flows if flow.target == dataset),
            tuple(own),
            documents[0].body["dialect"],
            helpers=tuple(helpers),
            digest=" ".join(document.body["sql_digest"] for document in documents),
            wording=";".join([*own, *helpers]),
            literals=" ".join(d.body.get("literals") or d.body["sql_digest"] for d in blanked),
            unseen=None if own else "it is written by a routine",
        )

    def script(self, dataset: DatasetReference) -> Script:
        return reduce(add, (script for _, script in self._writers[dataset]))

    def columns(self, dataset: DatasetReference) -> tuple[str, ...] | None:
        return self._warehouse.columns(dataset)

    def table(self, parts: Sequence[str]) -> DatasetReference | None:
        return self._names.find(parts)

"""Scores generated SQL, and the models of dbt projects."""

import random
from pathlib import Path

from benchmarks.influence.experiment import connect, observe
from benchmarks.influence.grammar import SETUP, TABLES, TARGET, Grammar
from benchmarks.influence.projects import Project
from benchmarks.influence.score import Score
from kg.sql.analysis import analyse
from kg.sql.catalog import Catalog


def generated(seeds: range, rounds: int) -> list[Score]:
    """Each piece of SQL is analysed twice: with the columns of its tables, and without."""
    scores = [Score("generated"), Score("generated, columns unknown")]
    with connect() as engine:
        engine.execute(SETUP)
        for seed in seeds:
            chance = random.Random(seed)
            subject = Grammar(chance).subject()
            findings = observe(engine, subject, chance, rounds)
            known = {name: list(columns) for name, columns in subject.tables.items()}
            for score, catalog in zip(scores, (Catalog(known), Catalog(dict.fromkeys(TABLES))), strict=True):
                target = None if subject.changes else TARGET
                analysis = analyse(subject.sql, dialect="duckdb", catalog=catalog, target=target)
                score.add(f"seed {seed}: {subject.sql}", subject, findings, analysis)
    return scores


def of_project(folder: Path, name: str, rounds: int) -> Score:
    project, score = Project(folder), Score(name)
    catalog = Catalog({parts: list(columns) for parts, columns in project.tables.items()})
    with connect() as engine:
        project.prepare(engine)
        for model, subject in project.models():
            findings = observe(engine, subject, random.Random(model), rounds)
            if not findings.ran:
                findings = observe(engine, project.forgiving(subject), random.Random(model), rounds)
            analysis = analyse(subject.sql, dialect=project.dialect, catalog=catalog, target=TARGET)
            score.add(model, subject, findings, analysis)
    return score

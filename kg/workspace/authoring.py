"""The verbs by which stewards and Python pipelines record things."""

from kg.workspace.writing import Writing


class Authoring(Writing):
    pass

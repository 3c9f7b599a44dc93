"""Answers under an open world. They are computed from the queries in `queries/answers/`, and never stored."""

"""`kg check`: what a change to a dbt project, or to SQL files, would do."""

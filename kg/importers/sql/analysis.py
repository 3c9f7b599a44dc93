from kg.sql.analysis import analyse

__all__ = ["analyse"]

from kg.sql.catalog import Catalog

__all__ = ["Catalog"]

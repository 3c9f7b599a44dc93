from kg.sql.results import Analysis, ColumnEdge, Gap, Lineage, Output, Rename, Statement, Table, TableEdge

__all__ = ["Analysis", "ColumnEdge", "Gap", "Lineage", "Output", "Rename", "Statement", "Table", "TableEdge"]

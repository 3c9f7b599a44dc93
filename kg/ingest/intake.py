from kg.write.intake import Ingestion, Progress

__all__ = ["Ingestion", "Progress"]

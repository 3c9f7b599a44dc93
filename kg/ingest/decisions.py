from kg.write.decisions import Decision

__all__ = ["Decision"]

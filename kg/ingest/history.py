from kg.storage.history import History, Write

__all__ = ["History", "Write"]

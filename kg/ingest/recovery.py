from kg.storage.recovery import Backup, Rebuilt, Verification

__all__ = ["Backup", "Rebuilt", "Verification"]

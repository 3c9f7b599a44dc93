from kg.write.inbox import Refused, RefusedEvent

__all__ = ["Refused", "RefusedEvent"]

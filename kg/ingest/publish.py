from kg.index.remote.publish import Published

__all__ = ["Published"]

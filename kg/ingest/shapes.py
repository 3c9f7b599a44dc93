from kg.write.shapes import KeptShapes

__all__ = ["KeptShapes"]

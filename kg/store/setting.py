from kg.index.setting import IndexChoice

__all__ = ["IndexChoice"]

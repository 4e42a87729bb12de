from ._native import answer, minor

__all__ = ["answer", "minor"]

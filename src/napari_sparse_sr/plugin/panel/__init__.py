"""The dock widget. It imports the numerics only on worker threads, so that it opens at once."""

from .panel import Panel

__all__ = ["Panel"]

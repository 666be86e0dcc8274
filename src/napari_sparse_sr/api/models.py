"""What the plugin and the commands may use of models and their files."""

from ..io.model_file import SUFFIX, load
from ..methods.model import Model

__all__ = ["SUFFIX", "Model", "load"]

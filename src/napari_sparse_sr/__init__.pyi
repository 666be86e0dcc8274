from .api.evaluating import evaluate as evaluate
from .api.files import open_image as open_image
from .api.files import upscale_file as upscale_file
from .api.training import train as train
from .api.upscaling import upscale as upscale
from .core.work import Cancelled as Cancelled
from .imaging.optics import Optics as Optics
from .io.model_file import load as load
from .plugin.layers import upscale_layer as upscale_layer

__version__: str

from .api.evaluating import evaluate as evaluate
from .api.files import open_image as open_image
from .api.files import save_image as save_image
from .api.files import upscale_file as upscale_file
from .api.training import train as train
from .api.upscaling import upscale as upscale
from .core.calibration import Axis as Axis
from .core.calibration import Calibration as Calibration
from .core.calibration import Channel as Channel
from .core.calibration import Georeference as Georeference
from .core.calibration import Objective as Objective
from .core.errors import Cancelled as Cancelled
from .core.errors import Notice as Notice
from .core.errors import TooLarge as TooLarge
from .core.image import Image as Image
from .core.work import Progress as Progress
from .imaging.optics import Optics as Optics
from .io.model_file import StoredModel as StoredModel
from .io.model_file import load as load
from .methods.model import Model as Model
from .methods.model import Report as Report
from .methods.model import Score as Score
from .plugin.layers import upscale_layer as upscale_layer
from .tasks.train.evaluation import Evaluation as Evaluation

__version__: str

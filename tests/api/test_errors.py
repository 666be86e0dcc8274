import numpy as np
import pytest
from scenes import small_model, texture

import napari_sparse_sr as sr

IMAGE = np.ones((8, 9), "u1")


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (IMAGE > 0, {"classes": False}, "boolean"),
        (IMAGE * 1j, {}, "complex"),
        (np.array([["a"]]), {}, "type"),
        (IMAGE[:0], {}, "empty"),
        (IMAGE[0], {}, "two or more axes"),
        (IMAGE, {"scale": None}, "no scale"),
        (IMAGE, {"scale": 8.5}, "from 1 to 8"),
        (IMAGE, {"scale": 0.5}, "from 1 to 8"),
        (IMAGE, {"method": "lanczos"}, "Unknown method"),
        (IMAGE, {"model": 3}, "train or load"),
        (IMAGE, {"rgb": True}, "3 or 4"),
        (IMAGE, {"axes": (1, -1)}, "different axes"),
        (IMAGE, {"axes": (0, 2)}, "axis"),
        (IMAGE, {"channel_axis": 0}, "one axis"),
        (IMAGE, {"region": (slice(9, 12), slice(None))}, "empty"),
        (IMAGE, {"region": (slice(0, 4, 2), slice(None))}, "no step"),
        (IMAGE, {"region": (1, 2)}, "slices"),
        (IMAGE, {"noise": -1}, "0 or more"),
        (IMAGE, {"noise": "low"}, "auto"),
        (IMAGE, {"noise": [1, 2]}, "2 values"),
        (IMAGE, {"nodata": "x"}, "one number"),
        (IMAGE, {"dtype": bool}, "boolean"),
        (IMAGE, {"threads": 0}, "threads"),
        (IMAGE, {"tile": 0}, "tile"),
        (IMAGE * np.nan, {"dtype": "u1"}, "nodata"),
        (np.broadcast_to(IMAGE[0, 0], (10**6, 10**6)), {}, "memory"),
    ],
)
def test_bad_input_gets_one_line_with_the_cause(image, options, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        sr.upscale(image, **{"scale": 2} | options)
    assert "\n" not in str(caught.value)


def test_a_model_must_suit_the_scale_and_the_method():
    with pytest.raises(ValueError, match="scale 3, not 2"):
        sr.upscale(IMAGE, 2, model=small_model("anr"))
    with pytest.raises(ValueError, match="for anr, not gcsc"):
        sr.upscale(IMAGE, model=small_model("anr"), method="gcsc")


@pytest.mark.parametrize(
    "images", [[np.ones((200, 200))], [texture(12, 12)], [np.full((99, 99), np.nan)]]
)
def test_too_little_to_train_on(method, images):
    with pytest.raises(ValueError, match="Too few valid patches"):
        sr.train(images, 3, method=method)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"atoms": 5}, "no parameter 'atoms'"),
        ({"roots": 0}, "from 1 to"),
        ({"optics": 0.6}, "not an Optics"),
        ({"adapt": True, "roots": 2}, "Leave them out"),
    ],
)
def test_bad_training_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        sr.train([texture(64, 64)], 2, **options)

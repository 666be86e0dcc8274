import numpy as np
from scenes import binned, texture

from napari_sparse_sr.engine.pyramid import halve


def test_a_level_is_the_mean_of_four_at_any_size():
    image = texture(2, 9, 7)
    even = np.pad(image, [(0, 0), (0, 1), (0, 1)], "edge")
    halved = halve(np.moveaxis(image, 0, -1), (0, 1))
    np.testing.assert_allclose(np.moveaxis(halved, -1, 0), binned(even, 2), rtol=1e-6)


def test_what_is_missing_neither_leaks_nor_appears():
    image = np.ma.masked_equal([[4, 999, 999, 4, -1, 1], [8, 8, 8, 8, -1, 1]], 999)
    assert halve(image, (0, 1), nodata=0).tolist() == [[4, None, -1]]


def test_only_class_channels_are_thinned():
    image = np.array([[[1, 3], [5, 7]]] * 2)
    classes = np.array([True, False])[:, None, None]
    assert halve(image, (1, 2), classes=classes).ravel().tolist() == [1, 4]

import pickle

import dask.array as da
import numpy as np
import pytest
import zarr
from scenes import texture

import napari_sparse_sr as sr
from napari_sparse_sr.core.grid import Grid


def test_an_image_unpacks_as_its_data_and_calibration():
    image = sr.Image(data := texture(4, 4), calibration := sr.Calibration.plain("YX"))
    first, second = image
    assert first is image[0] is data
    assert second is calibration


@pytest.mark.parametrize("seed", range(5))
def test_a_pixel_keeps_its_place_on_any_grid(seed):
    random = np.random.default_rng(seed)
    a, b, c, d, e, f = transform = tuple(random.normal(size=6))
    axes = tuple(sr.Axis(name, random.uniform(1, 2), None, random.normal()) for name in "YX")
    before = sr.Calibration(axes, geo=sr.Georeference(None, transform))
    first, second = (
        Grid((9, 9), tuple(random.uniform(1, 8, 2)), tuple(random.normal(size=2))) for _ in "12"
    )
    after, pixel = before.on(first).on(second), np.array([3, 7])
    between = second.origin + (pixel + 0.5) / second.factors
    row, column = source = first.origin + between / first.factors  # from the outer corner
    for old, new, at, place in zip(before.axes, after.axes, pixel, source, strict=True):
        assert new.start + at * new.step == pytest.approx(old.edge + place * old.step)
        origin, factor = after.moves[new.name]
        assert origin + (at + 0.5) / factor == pytest.approx(place)
    moved = np.reshape(after.geo.transform, (2, 3)) @ [7.5, 3.5, 1]
    assert moved == pytest.approx([a * column + b * row + c, d * column + e * row + f])


@pytest.mark.parametrize("kind", [np.asarray, da.from_array, zarr.array])
def test_bands_are_chosen_by_name_or_number(kind):
    data, channels = texture(2, 3, 4, 5), tuple(map(sr.Channel, "abc"))
    image = sr.Image(kind(data), sr.Calibration.plain("ZCYX", channels=channels))
    chosen = pickle.loads(pickle.dumps(image.bands(["c", 0])))
    assert [channel.name for channel in chosen.channels] == ["c", "a"]
    np.testing.assert_array_equal(chosen.data[1, :, 1:], data[1, [2, 0], 1:])
    with pytest.raises(ValueError, match=r"no band 'd'.*a, b, c"):
        image.bands(["d"])


def test_only_tags_make_bands_a_picture():
    tagged = tuple(sr.Channel(role=role) for role in ("blue", "green", "red", None))
    shown = tuple(sr.Channel(colour=colour) for colour in ("FF0000", "00FF00", "0000FF"))
    assert sr.Calibration.plain("CYX", channels=tagged).rgb_bands == (2, 1, 0)
    assert sr.Calibration.plain("CYX", channels=shown).rgb_bands == ()


@pytest.mark.parametrize(
    ("positions", "even"), [((0, 1.05, 2), True), ((4, 2, 0), True), ((0, 1, 3, 4), False)]
)
def test_uneven_steps_are_noticed(positions, even):
    assert sr.Axis("Z", positions=positions).is_even == even

"""What `optics="file"` makes of each kind of microscope, and of data that is already sharpened."""

import math
from dataclasses import replace
from types import SimpleNamespace
from xml.etree.ElementTree import fromstring

import pytest
import tifffile
from pylibCZIrw import czi
from scenes import texture
from scipy.ndimage import gaussian_filter
from vendor_files import lif_series, write_lif, write_nd2

import napari_sparse_sr as sr
from napari_sparse_sr.io.tiff_tags import _lsm
from napari_sparse_sr.measure.instrument import optics_from_file
from napari_sparse_sr.plugin import metadata
from napari_sparse_sr.plugin.reader import image_layers

PLANE = gaussian_filter(texture(48, 48), 2).astype("u1")
CONFOCAL = "LaserScanningConfocalMicroscopy"
pytestmark = pytest.mark.filterwarnings("ignore::napari_sparse_sr.Notice")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


# Each of these opens a scanned image with pixels of 100 nm, an aperture of 1 and light of 520 nm.


def nd2(folder, laser=488, flags=(), name="a"):
    flags = ["fluorescence", "laserScanConfocal", *flags]
    return sr.open_image(write_nd2(folder / f"{name}.nd2", PLANE[None], (), flags, (laser, 520)))


def zeiss(folder, laser=488, kind="Unspecified", step="Rescale"):
    xml = f"""<ImageDocument><Metadata><Information><Image><Dimensions><Channels><Channel>
        <AcquisitionMode>{CONFOCAL}</AcquisitionMode><ChannelType>{kind}</ChannelType>
        <ExcitationWavelength>488</ExcitationWavelength><EmissionWavelength>520</EmissionWavelength>
        <LightSourcesSettings><LightSourceSettings><Wavelength>{laser}</Wavelength>
        </LightSourceSettings></LightSourcesSettings></Channel></Channels></Dimensions></Image>
        <Instrument><Objectives><Objective><LensNA>1</LensNA></Objective></Objectives></Instrument>
        </Information><Scaling><Items><Distance Id="X"><Value>1e-7</Value></Distance>
        <Distance Id="Y"><Value>1e-7</Value></Distance></Items></Scaling><CustomAttributes>
        <AuditTrail>&lt;{step} Timestamp="2020"/&gt;</AuditTrail></CustomAttributes>
        </Metadata></ImageDocument>"""
    with czi.create_czi(str(folder / "a.czi"), exist_ok=True) as file:
        file.write(PLANE[..., None])
    with pytest.MonkeyPatch.context() as patch:  # the library writes only a few of these fields
        patch.setattr(czi.CziReader, "raw_metadata", xml)
        return sr.open_image(folder / "a.czi")


def leica(folder, laser=488, name="Series001"):
    settings = fromstring(
        f"""<Attachment Name="HardwareSetting"><ATLConfocalSettingDefinition PinholeAiry="1"
        NumericalAperture="1"><DetectorList><Detector IsActive="1" Channel="1"/></DetectorList>
        <MultiBand Channel="1" LeftWorld="500" RightWorld="540"/>
        <LaserLineSetting LaserLine="{laser}" IntensityDev="3"/>
        </ATLConfocalSettingDefinition></Attachment>"""
    )
    series = lif_series(name, PLANE, attachments=[settings])
    return sr.open_image(write_lif(folder / "a.lif", series))


def lsm(folder, laser=488):
    detector = {"Acquire": 1, "SpiWavelengthStart": 500, "SpiWavelengthStop": 540}
    track = {"Acquire": 1, "DetectionChannels": [detector]}
    track["IlluminationChannels"] = [{"Aquire": 1, "Wavelength": laser}]
    info = {f"VoxelSize{name}": 1e-7 for name in "XYZ"}
    info |= {"DimensionTime": 1, "DimensionChannels": 1, "DataType": 1}
    info["ScanInformation"] = {"Objective": "W Plan 20x/1.0", "Tracks": [track]}
    file = SimpleNamespace(lsm_metadata=info, series=[SimpleNamespace(axes="YX")])
    return sr.Image(PLANE, _lsm(file, sr.Calibration.plain("YX")))


def ome(folder, laser=488, name="cells", mode=CONFOCAL):
    channel = {"AcquisitionMode": mode, "ExcitationWavelength": laser, "EmissionWavelength": 520}
    fields = {"Name": name, "PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "Channel": channel}
    tifffile.imwrite(folder / "a.ome.tif", PLANE, metadata=fields)
    image = sr.open_image(folder / "a.ome.tif")
    objective = image.calibration.objective._replace(na=1.0)
    return replace(image, calibration=replace(image.calibration, objective=objective))


@pytest.mark.parametrize("scan", [nd2, zeiss, leica, lsm, ome])
def test_an_infrared_laser_gives_the_squared_spot(tmp_path, scan):
    (found,) = optics_from_file(scan(tmp_path, 900))
    assert found.psf_sigma == pytest.approx(0.21 * 900 / math.sqrt(2) / 100, rel=0.05)
    assert scan(tmp_path, 900).channels[0].modality == "MultiPhotonMicroscopy"
    assert scan(tmp_path, 488).channels[0].modality == CONFOCAL


def test_a_dyes_excitation_is_not_taken_for_a_multiphoton_laser(tmp_path):
    (found,) = optics_from_file(nd2(tmp_path, 488, ["multiphoton"]))
    assert found.psf_sigma == pytest.approx(0.21 * 520 / 100, rel=0.05)


@pytest.mark.parametrize(
    ("scan", "options", "cause"),
    [
        (nd2, {"flags": ["sora"]}, "SoRa"),
        (nd2, {"flags": ["SIM"]}, "SIM"),
        (nd2, {"flags": ["liveSR"]}, "Live-SR"),
        (nd2, {"name": "cells - Deconvolved"}, "deconvolution"),
        (zeiss, {"kind": "AiryScanSr"}, "Airyscan"),
        (zeiss, {"kind": "SimHR"}, "SIM"),
        (zeiss, {"step": "DeconvolutionApplication"}, "deconvolution"),
        (leica, {"name": "Series001_Lng"}, "Lightning"),
        (ome, {"name": "cells_Airyscan Processing.czi #1"}, "Airyscan"),
    ],
)
@pytest.mark.parametrize("saved", [None, "b.ome.tif", "b.ome.zarr"])
def test_reconstructed_data_is_refused_also_once_enlarged(tmp_path, scan, options, cause, saved):
    image = scan(tmp_path, **options)
    if saved:
        sr.upscale_file(image, saved, 2)
        image = sr.open_image(saved)
    with pytest.raises(ValueError, match=f"already been sharpened by .*{cause}"):
        sr.upscale(image, 2, optics="file")


def test_only_the_real_czi_files_that_were_processed_say_so(shared):
    found = {
        path.name[:6]: {channel.reconstruction for channel in sr.open_image(path, 0).channels}
        for path in shared.glob("vendor/czi*/*.czi")
    }
    expected = {"Airysc": "Airyscan processing", "CellDi": "deconvolution"}
    assert found == {name: {expected.get(name)} for name in (*expected, "LSM880", "S3_1Po")}


def as_layer_and_back(image):
    ((data, state, _),) = image_layers(image, "a")
    return metadata.recall(data, state)


@pytest.mark.parametrize("name", ["b.ome.tif", "b.tif", "b.ome.zarr"])
def test_our_own_deblurred_result_is_refused(tmp_path, name):
    sharp = sr.upscale(ome(tmp_path), 2, optics="file")
    sr.save_image(sharp, name, format="imagej" if name == "b.tif" else None)
    sr.upscale_file(name, "c.ome.tif", 2)
    for image in (sharp, sr.open_image(name), sr.open_image("c.ome.tif")):
        for one in (image, as_layer_and_back(image)):
            with pytest.raises(ValueError, match="blur has already been undone"):
                sr.upscale(one, 2, optics="file")


def test_a_further_run_in_memory_or_on_a_layer_remembers_the_deblurring(tmp_path):
    from napari.components import ViewerModel

    sharp, viewer = sr.upscale(ome(tmp_path), 1, optics="file"), ViewerModel()
    ((data, state, _),) = image_layers(sharp, "a")
    layer = sr.upscale_layer(viewer.add_image(data, **state), scale=2)[0]
    data, state, _ = layer.as_layer_data_tuple()
    for image in (sr.upscale(sharp, 2), metadata.recall(data, state)):
        with pytest.raises(ValueError, match="blur has already been undone"):
            sr.upscale(image, 2, optics="file")


@pytest.mark.parametrize("options", [{"scale": 2}, {"scale": 1, "denoise": True}])
def test_an_enlarged_or_denoised_result_still_has_its_blur(tmp_path, options):
    image = ome(tmp_path)
    (before,), (after,) = map(optics_from_file, (image, sr.upscale(image, **options)))
    assert after.psf_sigma == pytest.approx(before.psf_sigma * options["scale"])


def test_a_blur_that_was_undone_along_z_or_in_one_channel_counts(tmp_path):
    image = ome(tmp_path)
    for record in ({"z": {"axial_sigma": 0.8}}, {"channels": [{}, {"psf_sigma": 1.1}]}):
        with pytest.raises(ValueError, match="blur has already been undone"):
            optics_from_file(replace(image, record=record))

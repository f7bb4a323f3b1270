"""`segment_files`."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile

import mstrack
from tests.segmentation.helpers import TRUE_LABELS, make_multispectral_image


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_multispectral_tiff_with_gdal_nodata(tmp_path, planar):
    stored = make_multispectral_image() if planar == "contig" else make_multispectral_image().transpose(2, 0, 1)
    tags = [(42113, "s", 0, "0", True)]
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", planarconfig=planar, extratags=tags)
    (result,) = mstrack.segment_files(tmp_path / "a.tif", [tmp_path / name for name in ("b.tif", "b.png", "b.npy")])
    assert result.regions == 4
    assert tifffile.imread(tmp_path / "b.tif")[30, 30] == pytest.approx([900, 900, 900, 2500, 900, 900], abs=5)
    assert (np.load(tmp_path / "b.npy")[140:] == -1).all()


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_oversized_image_is_rejected_from_its_header(tmp_path, side):
    content = bytearray(cv2.imencode(".png", TRUE_LABELS)[1])
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ValueError, match="150 megapixels"):
        mstrack.segment_files(tmp_path / "a.png", tmp_path / "b.png")

"""EXIF orientation of stored images."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from mstrack.io.images import read_stored_image
from tests.segmentation.helpers import (
    make_shapes_image,
)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_read_stored_image_applies_exif_orientation(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[274] = orientation
    Image.fromarray(make_shapes_image(noise=0)).save(path, exif=exif)
    with Image.open(path) as stored:
        expected = np.array(ImageOps.exif_transpose(stored))[..., ::-1].copy()
    assert cv2.absdiff(read_stored_image(path).image, expected).mean() < 1

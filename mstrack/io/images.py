"""Reading and writing image files. OpenCV fails on non-ASCII paths on Windows, so the bytes go through NumPy."""

import math
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
lazy import tifffile
lazy from PIL import ExifTags
lazy from PIL import Image as Pillow

from mstrack.core.arrays import Image
from mstrack.core.intensity import FULL_RANGE
from mstrack.core.validation import MAX_PIXELS, check_image_size
from mstrack.io.paths import check_input

TIFF_SUFFIXES = {".tif", ".tiff"}
UINT16_SUFFIXES = {".png", *TIFF_SUFFIXES}  # the output formats that hold 16 bits
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm", *TIFF_SUFFIXES}
OUTPUT_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
_GDAL_NODATA = 42113
_TIFF_SIGNATURES = {b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"}  # TIFF and BigTIFF, in both byte orders


class StoredImage(NamedTuple):
    """An image in its stored dtype, whether its channels are spectral bands, and its no-data value."""

    image: Image
    spectral: bool = False
    nodata: float | None = None


def is_tiff(path: Path) -> bool:
    """Return whether `path` has both the suffix and the signature of a TIFF file."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return False
    check_input(path)
    with translate_decode_errors(path), path.open("rb") as file:
        return file.read(4) in _TIFF_SIGNATURES


def read_image(path: Path, *, keep_depth: bool) -> Image:
    """Return a BGR image with its EXIF orientation applied. Unless `keep_depth`, uint16 is reduced to uint8."""
    if is_tiff(path):
        with translate_decode_errors(path), tifffile.TiffFile(path) as file:
            page = file.pages.first
        if page.dtype is not None and page.dtype.char not in "BH?":
            return read_tiff_page(path, page.offset)
    _read_orientation(path)
    return _decode_image(path, cv2.IMREAD_COLOR | (cv2.IMREAD_ANYDEPTH if keep_depth else 0))


def read_tiff_page(path: Path, header_offset: int, pixel_offset: int = 0) -> Image:
    """Return the page whose header is at byte `header_offset` as BGR of its own dtype, with its orientation applied.

    `pixel_offset` is added to the position of its pixels, for a stack in which all frames share one header.
    """
    with translate_decode_errors(path), tifffile.TiffFile(path) as file:
        file.filehandle.seek(header_offset)
        page = tifffile.TiffPage(file, index=0)
        check_image_size(page.imagewidth, page.imagelength, "the page", page.samplesperpixel * page.imagedepth)
        photometric = tifffile.PHOTOMETRIC(page.photometric).name
        if "LAB" in photometric or (photometric == "YCBCR" and page.compression != tifffile.COMPRESSION.JPEG):
            raise ValueError(f"the photometric interpretation {photometric} is not supported: convert it to RGB")
        page.dataoffsets = tuple(offset + pixel_offset for offset in page.dataoffsets)
        image = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            image = FULL_RANGE.convert_to_uint8(page.colormap.T[image[..., 0].astype(np.intp)])
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and image.dtype.kind in "bu":
            image = ~image if image.dtype == bool else 2**page.bitspersample - 1 - image
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED and image.dtype.kind == "u":  # CMYK
            image = (~image[..., :3] * (~image[..., 3:4] / np.iinfo(image.dtype).max)).astype(image.dtype)
        if page.bitspersample < 8 and page.photometric != tifffile.PHOTOMETRIC.PALETTE:
            image = image * np.uint8(255 // (2**page.bitspersample - 1))
        orientation = int(page.tags.valueof("Orientation", 1))
    return _apply_orientation(image[..., [2, 1, 0] if image.shape[2] >= 3 else [0, 0, 0]], orientation)


def read_stored_image(path: Path) -> StoredImage:
    """Return an image with its stored bit depth, alpha or bands, and its EXIF orientation applied."""
    has_tiff_suffix = path.suffix.lower() in TIFF_SUFFIXES
    if has_tiff_suffix and (spectral_image := _read_bands(path)):
        return spectral_image
    orientation, image = _read_orientation(path), _decode_image(path, cv2.IMREAD_UNCHANGED)
    return StoredImage(image if has_tiff_suffix else _apply_orientation(image, orientation))  # OpenCV orients a TIFF


def write_image(path: Path, image: Image) -> None:
    """Write `image` in the format of the suffix of `path`, as uint8 or without alpha if the format requires it."""
    suffix = path.suffix.lower()
    if suffix not in TIFF_SUFFIXES and not (suffix in UINT16_SUFFIXES and image.dtype == np.uint16):
        image = convert_to_uint8(image)
    if suffix in (".jpg", ".jpeg") and image.ndim == 3:
        image = image[..., :3]
    try:
        is_encoded, content = cv2.imencode(suffix, image)
    except cv2.error:
        is_encoded = False
    if not is_encoded:
        raise ValueError(f"a {suffix} file cannot store an image of shape {image.shape}: use .png or .tif")
    path.write_bytes(content.data)


def write_bands(path: Path, image: Image, nodata: float | None) -> None:
    """Write an (H, W, bands) `image` as a TIFF, with `nodata` in its GDAL tag."""
    tags = [] if nodata is None else [(_GDAL_NODATA, "s", 0, f"{nodata:.17g}", True)]
    tifffile.imwrite(path, image, photometric="minisblack", planarconfig="contig", compression="zlib", extratags=tags)


def convert_to_uint8(image: Image) -> Image:
    """Scale a uint16 image, or a float image in 0..1, to uint8."""
    return (
        image
        if image.dtype == np.uint8
        else cv2.convertScaleAbs(image, alpha=255 if image.dtype.kind == "f" else 1 / 257)
    )


@contextmanager
def translate_decode_errors(path: Path) -> Generator[None]:
    """Raise a ValueError that names `path` for any exception type that a decoder raises on invalid data."""
    try:
        yield
    except MemoryError, PermissionError:
        raise
    except Pillow.DecompressionBombError:
        raise ValueError(
            f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels: downscale it or split it into tiles"
        ) from None
    except Exception as error:
        raise ValueError(
            f"{path} is not an image that can be read: it is damaged, or in an unknown format ({error})"
        ) from None


def _read_orientation(path: Path) -> int:
    """Return the EXIF orientation from the header. Raise ValueError for an oversized image, without decoding it."""
    check_input(path)
    with translate_decode_errors(path), Pillow.open(path) as header:
        exif = Pillow.Image.getexif(header)  # the PNG override would decode the image
        size, orientation = header.size, int(exif.get(ExifTags.Base.Orientation, 1))
    check_image_size(*size, str(path))
    return orientation


def _decode_image(path: Path, flags: int) -> Image:
    with translate_decode_errors(path):
        if (image := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
            raise OSError("OpenCV cannot decode it")
    return image


def _apply_orientation(image: Image, orientation: int) -> Image:
    if 5 <= orientation <= 8:
        image = image.swapaxes(0, 1)
    return np.ascontiguousarray(
        image[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    )


def _read_bands(path: Path) -> StoredImage | None:
    """Return a TIFF of measurements as (H, W, bands), or None if it is an ordinary color or 8-bit gray image."""
    check_input(path)
    with translate_decode_errors(path), tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.pages.first
        tag = page.tags.get(_GDAL_NODATA)
        is_color = page.photometric != tifffile.PHOTOMETRIC.MINISBLACK and page.samplesperpixel <= 4
        is_ordinary = (is_color and series.dtype.char in "BH?") or (series.ndim == 2 and series.dtype.char in "B?")
        if is_ordinary and tag is None:
            return None
        axes = [series.axes.index(axis) for axis in "YX"]
        height, width = (int(series.shape[axis]) for axis in axes)
        band_count, nodata = math.prod(series.shape) // (width * height), float(tag.value) if tag else None
    check_image_size(width, height, str(path), band_count)
    with translate_decode_errors(path):
        image = np.moveaxis(tifffile.imread(path), axes, (0, 1)).reshape(height, width, band_count)
        return StoredImage(image, True, np.nan if nodata is None and image.dtype.kind == "f" else nodata)

"""Images and URLs: valid input gives exact values, and other input a valid result or a ValueError."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstrack.io.images import read_image, read_stored_image
from mstrack.io.urls import is_url_like, redact_url
from tests.fuzzing import ROTATE_CLOCKWISE, TOKENS, corrupt_bytes, encode_image, try_parse
from tests.synthetic import make_background

IMAGE = make_background()[:12, :16]
IMAGE_NAMES = ["a.png", "a.jpg", "a.bmp", "a.ppm", "a.webp", "a.tif", "bands.tif"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("parsing")


@pytest.mark.parametrize("name", IMAGE_NAMES)
@given(st.binary(max_size=20))
def test_images_round_trip_despite_trailing_bytes(directory, name, trailer):
    (directory / name).write_bytes(encode_image(name, IMAGE) + trailer)
    expected = np.dstack([IMAGE[..., ::-1]] * 2) if name == "bands.tif" else IMAGE
    image = read_stored_image(directory / name).image
    assert image.shape == expected.shape
    assert np.abs(image.astype(int) - expected).mean() <= (4 if name in ("a.jpg", "a.webp") else 0)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.tif"])
def test_the_exif_orientation_is_applied(directory, name):
    (directory / name).write_bytes(encode_image(name, IMAGE, ROTATE_CLOCKWISE))
    assert np.abs(read_image(directory / name, keep_depth=False).astype(int) - np.rot90(IMAGE, -1)).mean() <= 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", IMAGE_NAMES)
@given(st.data())
def test_corrupt_images_are_decoded_or_rejected(directory, name, data):
    (directory / name).write_bytes(data.draw(corrupt_bytes(encode_image(name, IMAGE, ROTATE_CLOCKWISE))))
    stored = try_parse(lambda: read_stored_image(directory / name), name)
    assert stored is None or stored.image.size > 0


@given(st.from_regex(r"[a-z0-9!$%]{1,9}", fullmatch=True))
def test_redaction_keeps_the_host_and_the_path(secret):
    assert redact_url(f"rtsp://me:{secret}@camera:554/1") == "rtsp://***@camera:554/1"
    assert redact_url(f"http://camera:81/1?pwd={secret}") == "http://camera:81/1?***"
    assert redact_url(f"http://camera:81/{secret}") == f"http://camera:81/{secret}"


@given(st.sampled_from(["rtsp://me:{}@camera/1", "http://camera:81/1?pwd={}", "me:{}@camera"]), st.lists(TOKENS))
def test_any_password_is_redacted(template, tokens):
    url = template.format("SECRET".join(["", *tokens, ""]))
    assert "SECRET" not in redact_url(url)
    assert is_url_like(url) or template.startswith("me")

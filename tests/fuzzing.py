"""Hypothesis strategies and checks for parser tests."""

import io
import math
import re

import numpy as np
import tifffile
from hypothesis import strategies as st
from PIL import Image

EDGE_CASE_TOKENS = [
    *"\"',;\t\r\n\0\x07 .-=<>&[]{}()/\\~:@#²٣\ufeff\u2028",
    *("", "nan", "inf", "1e999", "1e-999", "-1", "0", "9" * 20, "9" * 5000, "1,234", "..", "true", "frame", "[" * 2000),
]
EDGE_CASE_VALUES = [None, True, 0, -1, 7, 0.5, 10**12, 10**30, 1e300, math.nan, "", "a", "../a", [], [1], [[]], {}]
TOKENS = st.sampled_from(EDGE_CASE_TOKENS) | st.text(max_size=4)
EXIF_ORIENTATION, ROTATE_CLOCKWISE = 274, 6


@st.composite
def mutate_text(draw, text):
    """Generate `text` with up to four of its tokens replaced or prefixed."""
    tokens = re.findall(r"\w+|\W", text)
    mutations = st.tuples(st.integers(0, len(tokens) - 1), TOKENS, st.booleans())
    for index, token, is_prefix in draw(st.lists(mutations, max_size=4)):
        tokens[index] = token + tokens[index] * is_prefix
    return "".join(tokens)


@st.composite
def mutate_json(draw, value):
    """Generate `value` with one nested item replaced or removed."""
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 19)) == 10:
        return draw(st.sampled_from(EDGE_CASE_VALUES))
    key, result = draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value))))), value.copy()
    if draw(st.integers(0, 19)) == 10:
        del result[key]
    else:
        result[key] = draw(mutate_json(value[key]))
    return result


@st.composite
def corrupt_bytes(draw, content, offsets=None):
    """Generate `content` with up to three bytes at `offsets` replaced, and sometimes truncated."""
    result, offset_strategy = bytearray(content), st.sampled_from(offsets or range(len(content)))
    for offset, value in draw(st.lists(st.tuples(offset_strategy, st.integers(0, 255)), min_size=1, max_size=3)):
        result[offset] = value
    return bytes(result[: draw(st.sampled_from([None] * 5 + [len(content) // 2, len(content) // 9]))])


@st.composite
def vary_encoding(draw, text):
    """Generate UTF-8 files equivalent to `text`: with a BOM or none, either line ending, and trailing newlines."""
    text = draw(st.sampled_from(["", "\ufeff"])) + text.rstrip("\n") + "\n" * draw(st.integers(0, 3))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))).encode()


def try_parse(parse, *message_fragments):
    """Return the result of `parse`, or None if it raises a ValueError that contains one of `message_fragments`."""
    try:
        return parse()
    except ValueError as error:
        message = str(error)
    assert any(str(fragment) in message for fragment in message_fragments), message
    return None


def encode_image(name, image, orientation=1):
    """Return the BGR `image` in the format of the file `name`. "bands.tif" has its channels twice."""
    file, rgb = io.BytesIO(), image[..., ::-1]
    if name == "bands.tif":
        tifffile.imwrite(file, np.dstack([rgb, rgb]), planarconfig="contig", compression="zlib")
    else:
        exif = Image.Exif()
        exif[EXIF_ORIENTATION] = orientation
        Image.fromarray(rgb).save(file, Image.registered_extensions()[name[name.index(".") :]], exif=exif)
    return file.getvalue()

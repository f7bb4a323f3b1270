"""Tone mapping from HDR (BT.2100 HLG or PQ) to BT.709 SDR."""

import functools

import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

from mstrack.core.arrays import Array, Image
from mstrack.jit.decorators import as_unsigned, compiled

REFERENCE_WHITE = 203.0  # cd/m², from BT.2408; the unit of linear light here
HLG_PEAK, HLG_GAMMA = 1000.0, 1.2  # cd/m² and system gamma of the reference display
PQ_PEAK = 10_000.0  # cd/m²
KNEE = 0.5  # linear light below it is unchanged, and above it is compressed toward 1
MAX_LIGHT = 16.0  # linear light above it is clipped
SDR_GAMMA = 2.4  # BT.1886
TABLE_BITS = 12
TABLE_MAX = 2**TABLE_BITS - 1

_LUMINANCE = 0.0593, 0.6780, 0.2627  # of BT.2020 B, G and R
_TO_BT709: dict[int, tuple[tuple[float, ...], ...]] = {  # linear RGB to linear RGB
    ColorPrimaries.BT2020: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    ColorPrimaries.SMPTE432: ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983)),
    ColorPrimaries.BT709: ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
}


def tone_map(image: Image, transfer: int, primaries: int) -> Image:
    """Convert (H, W, 3) uint16 BGR with an HLG or PQ `transfer` to uint8 BGR. Unknown `primaries` are BT.2020."""
    result = np.empty(image.shape, np.uint8)
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    _map_rows(rows, *_build_tables(transfer, primaries), result.reshape(rows.shape))
    return result


@functools.cache
def _build_tables(transfer: int, primaries: int) -> tuple[Array, Array, Array, Array]:
    """Return the tables from signal to light and from luminance to gain, the BGR matrix, and the output table."""
    ramp = np.linspace(0, 1, TABLE_MAX + 1)
    if transfer == ColorTrc.ARIB_STD_B67:
        light = np.where(ramp <= 0.5, ramp**2 / 3, (np.exp((ramp - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        gain = HLG_PEAK * ((np.arange(TABLE_MAX + 1) + 0.5) / TABLE_MAX) ** (HLG_GAMMA - 1)
    else:
        power = ramp ** (1 / 78.84375)
        light = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        gain = np.full_like(ramp, PQ_PEAK)
    matrix = np.array(_TO_BT709.get(primaries, _TO_BT709[ColorPrimaries.BT2020]))[::-1, ::-1]
    linear = MAX_LIGHT * ramp**2  # the output table is indexed by a square root, for resolution in the shadows
    excess = np.maximum(linear - KNEE, 0)
    compressed = np.minimum(linear, KNEE) + excess / (1 + excess / (1 - KNEE))
    return (
        light.astype(np.float32),
        (gain / REFERENCE_WHITE / MAX_LIGHT).astype(np.float32),
        matrix.astype(np.float32, order="C"),
        np.rint(255 * compressed ** (1 / SDR_GAMMA)).astype(np.uint8),
    )


@compiled
def _map_rows(rows: Array, light: Array, gain: Array, matrix: Array, output_table: Array, result: Array) -> None:
    """Map (H, 3 W) interleaved `rows`. Table lookups and arithmetic are separate loops, so the latter vectorizes."""
    width, shift, scale = rows.shape[1] // 3, 16 - TABLE_BITS, np.float32(TABLE_MAX)
    planes, codes = np.empty((3, width), np.float32), np.empty((3, width), np.int32)
    blue_weight, green_weight, red_weight = np.array(_LUMINANCE, np.float32) * scale
    for y in range(len(rows)):
        source, target = rows[y], result[y]
        for x in range(width):
            blue = light[as_unsigned(source[as_unsigned(3 * x)] >> shift)]
            green = light[as_unsigned(source[as_unsigned(3 * x + 1)] >> shift)]
            red = light[as_unsigned(source[as_unsigned(3 * x + 2)] >> shift)]
            factor = gain[as_unsigned(np.int32(blue_weight * blue + green_weight * green + red_weight * red))]
            planes[0, x], planes[1, x], planes[2, x] = blue * factor, green * factor, red * factor
        for channel in range(3):
            from_blue, from_green, from_red = matrix[channel]
            for x in range(width):
                value = from_blue * planes[0, x] + from_green * planes[1, x] + from_red * planes[2, x]
                value = min(max(value, np.float32(0)), np.float32(1))
                codes[channel, x] = np.int32(np.sqrt(value) * scale + np.float32(0.5))
        for x in range(width):
            for channel in range(3):
                target[as_unsigned(3 * x + channel)] = output_table[as_unsigned(codes[channel, x])]

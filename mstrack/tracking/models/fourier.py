"""The discrete Fourier transform of a patch, as two matrix products.

At 32 x 32 this takes under a microsecond, less than calling an FFT library does, and it runs without the GIL.
A spectrum's row holds the real and then the imaginary parts for x frequencies 0 to 15. Rows 0 to 15 are y frequencies
0 to 15, and rows 16 to 31 are 0 to −15. The Nyquist frequency is left out, since the filter passes none of it.
"""

import numpy as np

from mstrack.core.arrays import Array
from mstrack.jit.decorators import inner
from mstrack.jit.linalg import matmul
from mstrack.jit.simd import load, store
from mstrack.tracking.patch import CELL_COUNT, SAMPLE_COUNT

FREQUENCY_COUNT = CELL_COUNT // 2


def _create_basis(length: int) -> Array:
    """Return (32, length) cosines and then sines, one to a row."""
    basis = np.fft.fft(np.eye(FREQUENCY_COUNT, length))
    return np.concatenate([basis.real, -basis.imag]).astype(np.float32)


_FORWARD_Y = _create_basis(CELL_COUNT)
_FORWARD_X = _FORWARD_Y.T.copy()
_INVERSE_SCALES = np.tile(np.where(np.arange(FREQUENCY_COUNT), 2, 1) / CELL_COUNT, 2).astype(np.float32)
_INVERSE_X = _create_basis(SAMPLE_COUNT) * _INVERSE_SCALES[:, None]
_INVERSE_Y = _INVERSE_X.T.copy()


@inner
def compute_dft(plane: Array, spectrum: Array, scratch: Array) -> None:
    """All three are (32, 32), and `spectrum` may be `plane` itself."""
    matmul(plane, _FORWARD_X, scratch)
    matmul(_FORWARD_Y, scratch, spectrum)
    n = FREQUENCY_COUNT
    for k in range(n):
        cos_cos, cos_sin = load(spectrum, (k, 0)), load(spectrum, (k, n))
        sin_cos, sin_sin = load(spectrum, (k + n, 0)), load(spectrum, (k + n, n))
        store(spectrum, (k, 0), cos_cos - sin_sin)
        store(spectrum, (k, n), -cos_sin - sin_cos)
        store(spectrum, (k + n, 0), cos_cos + sin_sin)
        store(spectrum, (k + n, n), sin_cos - cos_sin)


@inner
def compute_inverse_dft(spectrum: Array, samples: Array, scratch: Array) -> None:
    """Fill the (64, 64) `samples`, at half-cell steps. `spectrum` is overwritten, and `scratch` is (32, 64)."""
    n = FREQUENCY_COUNT
    for k in range(n):
        positive_real, positive_imaginary = load(spectrum, (k, 0)), load(spectrum, (k, n))
        negative_real, negative_imaginary = load(spectrum, (k + n, 0)), load(spectrum, (k + n, n))
        store(spectrum, (k, 0), 0.5 * (positive_real + negative_real))
        store(spectrum, (k, n), -0.5 * (positive_imaginary + negative_imaginary))
        store(spectrum, (k + n, 0), 0.5 * (negative_imaginary - positive_imaginary))
        store(spectrum, (k + n, n), 0.5 * (negative_real - positive_real))
    matmul(spectrum, _INVERSE_X, scratch)
    matmul(_INVERSE_Y, scratch, samples)

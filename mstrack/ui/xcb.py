"""Binding OpenCV's Qt plugin to its own XCB libraries, in any import order.

The Linux wheels of OpenCV and PyAV both bundle libxcb-shm, libxcb-shape and libxcb-xfixes under the same sonames.
OpenCV's copies link to the system's libxcb, and PyAV's to a bundled one. The dynamic linker reuses the first library
that it loaded under a soname, so after `import av` Qt opens its X connection with one libxcb and sends extension
requests through the other, which waits forever for the reply to `xcb_shm_query_version`.
"""

import ctypes
from pathlib import Path

import cv2

_XCB_EXTENSIONS = "shm", "shape", "xfixes"  # those that FFmpeg's x11grab device links to


def preload_xcb_extensions() -> None:
    """Load OpenCV's copies into the global symbol scope, which takes precedence over a library's own dependencies.

    Call it before the first window, which loads the Qt plugin. Builds of OpenCV that bundle no Qt are unaffected.
    """
    for qt_library in Path(cv2.__file__).parent.parent.glob("opencv*.libs/libQt*XcbQpa*"):
        for extension in _XCB_EXTENSIONS:
            for library in qt_library.parent.glob(f"libxcb-{extension}-*"):
                ctypes.CDLL(library, ctypes.RTLD_GLOBAL)

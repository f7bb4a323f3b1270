"""Reading and writing video and image sequences."""

import cv2  # noqa: F401 (before PyAV, or the caller's own cv2.imshow would hang: see mstrack.ui.xcb)

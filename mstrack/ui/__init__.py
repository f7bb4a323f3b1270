"""User interfaces: drawing on frames, the OpenCV window and the browser editor."""

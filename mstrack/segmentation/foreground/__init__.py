"""Object masks: from a box or a point in one image, and from a box in each frame of a video."""

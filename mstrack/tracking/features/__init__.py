"""From a pose in a frame to a patch of features."""

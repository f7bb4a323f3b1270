"""Mean shift smoothing and segmentation of images."""

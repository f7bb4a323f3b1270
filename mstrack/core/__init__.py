"""Kernels, the mean shift step, boxes, intensity ranges, input validation and the thread pool."""

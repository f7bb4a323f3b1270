"""Rendering a finished video from a project or a track file."""

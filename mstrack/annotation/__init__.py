"""Annotation projects: keyframes in, the frames between them filled, and tracks out."""

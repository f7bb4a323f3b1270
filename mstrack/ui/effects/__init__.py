"""The effects of a rendered video. Each edits the planes of one frame at a time."""

"""Single- and multi-object tracking on arrays."""

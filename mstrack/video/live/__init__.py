"""Live sources: cameras, streams, and files that are played in real time."""

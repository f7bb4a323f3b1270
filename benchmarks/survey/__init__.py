"""The performance survey of docs/speed.md."""

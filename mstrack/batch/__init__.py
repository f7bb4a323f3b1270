"""Annotating and exporting many videos."""

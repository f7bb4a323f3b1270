"""Measurements beside peers. Run one with `make bench B=NAME`."""

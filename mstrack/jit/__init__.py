"""Compilation with numba. Every use of its internals is in this package."""

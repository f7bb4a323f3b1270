"""A training set that videos are added to: its record, its splits, and its report."""

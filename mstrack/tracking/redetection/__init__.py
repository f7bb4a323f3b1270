"""Finding a target again after it was lost."""

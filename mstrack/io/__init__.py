"""File utilities: atomic writes, paths, URLs, images, tables and track records."""

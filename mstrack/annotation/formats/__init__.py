"""One module for each file format, with its reader and its writer, and the modules that they share."""

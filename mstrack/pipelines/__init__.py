"""One function for each command, which joins sources, algorithms and outputs."""

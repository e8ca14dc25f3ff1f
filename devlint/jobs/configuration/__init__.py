"""Reads configuration files into trees of values with their offsets. Nothing in a file is executed."""

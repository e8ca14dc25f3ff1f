"""Follows paths to configuration files, and those files' values into the program."""

"""Traces the scripts that launch lines start, with those lines' arguments and environment."""

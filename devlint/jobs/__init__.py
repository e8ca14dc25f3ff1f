"""Reads a shell script for the variables that it sets and the distributed jobs that it launches."""

from devlint.jobs.interpreter import read_shell
from devlint.jobs.lexer import expanded_names
from devlint.jobs.records import Assignment, Launch, ShellScript

__all__ = ["Assignment", "Launch", "ShellScript", "expanded_names", "read_shell"]

"""What each framework's API does, read from the tables beside this file and from the user's own."""

from devlint.knowledge.loading import load_knowledge
from devlint.knowledge.records import UNKNOWN_PART, Api, Grammar, Knowledge, Variable

__all__ = ["UNKNOWN_PART", "Api", "Grammar", "Knowledge", "Variable", "load_knowledge"]

"""Decides which fixes are safe. A fix is unsafe unless a module of this package gives a proof for it.

A *context* is one way in which the project reaches a line: an entry point, with the calls that lead there. A *proof*
shows that the edit changes no run that works, from the type of the value, its uses and the order of events. Whatever
cannot be seen gives no proof: a value that escapes, unknown code in between, a budget that ran out.
"""

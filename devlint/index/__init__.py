"""What each module defines, imports and refers to, read from `ast` trees without tracing anything.

It answers three questions: what is worth tracing, what importing a module does, and who can call into a file.
Every answer errs towards "yes", so that a wrong one costs time and never a finding.
"""

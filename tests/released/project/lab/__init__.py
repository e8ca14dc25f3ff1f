"""A small project with mistakes on purpose."""

"""Unknown values, the conditions on them, and the state that branches change."""

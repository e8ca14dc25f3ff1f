"""The tracer: an abstract interpreter that turns libcst trees into facts."""

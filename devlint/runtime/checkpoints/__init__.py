"""`devlint inspect`: reads checkpoints without loading them."""

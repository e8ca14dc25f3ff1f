"""`devlint doctor`: tests the machine's GPUs."""

"""What calls of libraries do to devices, tensors, processes and the environment."""

"""A fitted model in the form of another library."""

"""Proximities through their factors: which rows share each leaf."""

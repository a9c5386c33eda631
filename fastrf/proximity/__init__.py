"""Proximities, and what is built on them."""

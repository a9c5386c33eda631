"""Forests for right-censored times."""

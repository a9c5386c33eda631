"""Ways to find the best threshold on some keys."""

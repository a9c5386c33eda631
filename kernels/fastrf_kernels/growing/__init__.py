"""The one grower, and the steps that recipes swap in and out of it."""

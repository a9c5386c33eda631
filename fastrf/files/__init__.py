"""Model files, as docs/format.md specifies them. Nothing in one is ever run: it holds JSON and plain arrays."""

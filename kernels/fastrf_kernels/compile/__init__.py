"""How Python functions become machine code, and how they share memory with Python."""

"""Words, binary fields, the operations on them, matrices and codes."""

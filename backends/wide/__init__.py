"""Fields of more than eight bits, as code on 32-bit words. docs/reference/back-end.md gives the picture."""

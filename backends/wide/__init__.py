"""Fields of more than eight bits, as code on 32-bit words. docs/wide-fields.md gives the picture."""

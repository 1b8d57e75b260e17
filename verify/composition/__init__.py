"""Whether a program's gadgets compose. docs/security.md gives the argument."""

"""Whether a program's gadgets compose. docs/proofs/composition.md gives the argument."""

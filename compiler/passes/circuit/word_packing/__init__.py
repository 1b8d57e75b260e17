"""Packs narrow bitwise work several values to a word. `pack_words` is the pass."""

"""Passes on the plain circuit, and its lowering to gadgets."""

"""Modes of operation: a C API over the kernels of a cipher. docs/reference/modes.md is the manual."""

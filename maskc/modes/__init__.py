"""Modes of operation: a C API over the kernels of a cipher. docs/modes.md is the manual."""

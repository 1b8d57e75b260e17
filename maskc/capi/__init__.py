"""The C API around the kernels: its declarations, its files and their folder."""

"""Runs the provers on a compiled program, and decides its verdict."""

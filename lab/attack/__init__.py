"""Attacks on a named intermediate, to measure how many traces a build withstands. See docs/attack.md."""

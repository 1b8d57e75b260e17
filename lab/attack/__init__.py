"""Attacks on a named intermediate: how many traces a build withstands. See docs/reference/lab/attack.md."""

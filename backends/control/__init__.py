"""Writes a control program, as Thumb-2 or as C."""

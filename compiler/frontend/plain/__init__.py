"""Runs a program unmasked. Nothing here is shared with compiler/control/, which is tested against it."""

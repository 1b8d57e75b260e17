"""Turns look-ups at a secret index into circuits that can be masked. See docs/reference/language.md."""

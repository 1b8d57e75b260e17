"""Proves machine code one set of events at a time, with no knowledge of how it was made."""

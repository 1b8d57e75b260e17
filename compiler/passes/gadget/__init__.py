"""Passes on operations on whole sharings, and their expansion to shares."""

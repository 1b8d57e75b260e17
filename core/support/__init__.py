"""Plumbing: errors, limits, files, the cache, and how long work is run."""

"""The security notions. Each judges a set of probes by what a simulator needs for it."""

"""Masking schemes. Each family has a folder, with its gadgets, its passes and any rule of its own.

The rest of maskc sees only the interface `Scheme`, and gets an instance from the registry.
"""

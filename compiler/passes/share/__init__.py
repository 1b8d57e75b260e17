"""Passes on explicit shares. None may reassociate, merge or drop an operation."""

"""Orders straight-line code, and chooses its registers, spills and clears."""

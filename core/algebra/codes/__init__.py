"""Linear codes: which to use by default, how good one is, and the search for a better one."""

"""Links kernels into firmware, runs it, and prices a call."""

"""The leakage lab, on programs: traces, t-tests and attacks."""

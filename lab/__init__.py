"""The leakage lab: simulated traces, and what tests, attacks and information theory make of them."""

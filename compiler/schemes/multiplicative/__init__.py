"""`multiplicative`: its gadgets, and the pass that keeps 0 away from them."""

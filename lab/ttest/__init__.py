"""Fixed-against-random t-tests, of single samples and of pairs."""

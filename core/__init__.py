"""Plain data and algebra that the compiler and the provers share. It imports neither."""

"""Proves that the compiler's rewrites of the plain circuit keep its meaning."""

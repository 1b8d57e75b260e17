"""Lays a kernel out in memory. Both back ends translate the resulting `Plan`."""

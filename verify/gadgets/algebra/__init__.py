"""A gadget's wires as polynomials, and the exact rules that simplify what a set of probes sees."""

"""Machine words as sums of linear maps of atoms, and exact rewritings of those."""

"""`rpc`: its nested gadgets, the split into two phases, its rule and its failure bound."""

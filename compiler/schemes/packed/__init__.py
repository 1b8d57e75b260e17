"""`packed`: its gadgets, its passes and its composition rule."""

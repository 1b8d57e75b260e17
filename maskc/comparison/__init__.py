"""`maskc compare`: compiles, prices and verifies one export under many schemes and orders, and ranks them."""

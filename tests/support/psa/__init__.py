"""Programs that call the PSA API, and seeded sequences of such calls."""

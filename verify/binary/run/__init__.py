"""Runs machine code on symbolic words, and records each event of the leakage model."""

"""Stages an export with run-time control into kernels, and a control program that calls them."""

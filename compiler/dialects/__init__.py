"""The circuit, gadget, share and bundle dialects."""

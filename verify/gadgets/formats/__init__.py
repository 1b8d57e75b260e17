"""The gadget files of IronMask and VRAPS."""

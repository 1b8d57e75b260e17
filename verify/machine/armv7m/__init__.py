"""The Armv7E-M instruction set: decoding, meaning, timing and the calling convention."""

"""A PSA Crypto driver over the C API of some modes. Its C is in runtime/psa/."""

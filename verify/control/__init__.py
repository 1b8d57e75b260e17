"""Proves the control program of exports with run-time control. docs/proofs/control.md has the argument.

program      checks it as data;  composition  that its kernels' rules and schemes go together
entry_proof  follows its machine code, as `functions` finds it and `flow` steers, on a `memory` of `areas`
sharings     what is known of each stored sharing;  kernel_calls  what a call asks of those, and leaves
loops        the helpers that blank, zero and move
path         the core on symbolic `words`, of which `arithmetic` decides what follows
"""

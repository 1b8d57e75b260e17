"""The sizes past which a program is refused. docs/reference/limits.md lists them."""

SOURCE_BYTES = 1 << 20  # of one file
FILES = 64  # reached through `use`
NESTING = 150  # of expressions, blocks and calls together
ARRAY_ELEMENTS = 1 << 16
INTEGER_BITS = 4096
INTEGER_DIGITS = 1024  # of a literal
FIELD_BITS = 128
UNROLLED_STEPS = 1_000_000  # of one export; frontend/budget.py says what a step is
RUN_STEPS = 1_000_000_000  # the same, with every call and every turn of a loop counted
CONTROL_STEPS = 20_000  # statements with run-time control, once loops are unrolled and calls inlined
CONTROL_NESTING = 32  # of calls of functions that have it
LOOP_TURNS = 1 << 24
TABLE_INDEX_BITS = 8  # of a secret index, unless the table is affine
TABLE_OPERATIONS = 500_000  # of one export, in the circuits for all its look-ups at a secret index
RANDOM_WORDS = (1 << 32) - 1  # that one call draws, so that C can count them
MASKED_VALUES = 4_000_000  # of one export; each takes about 2 KB to compile

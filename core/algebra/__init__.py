"""Words and binary fields, the operations on them and their evaluators, linear algebra, and codes."""

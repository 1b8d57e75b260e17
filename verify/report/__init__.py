"""The report on a program. docs/reference/report.md says how to read it.

A `Report` is plain data, and its fields are the keys of the JSON form. The terminal form and the HTML page
are made from it alone. What it says of a composition rule or a scheme is worded by that rule or scheme.
"""

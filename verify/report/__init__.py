"""The report on a program, and its three forms. docs/reference/report.md says how to read it.

model       the report as data, which is also its JSON
wording     what it says of the model, the assumptions and the rules
summary     a kernel's refreshes and costs;  drawing  its folded graph;  places  its source lines
leaks       the failure bound under random probing;  plot  its curves
terminal    the short form;  page  the HTML form, with equal entries taken together by grouping
"""

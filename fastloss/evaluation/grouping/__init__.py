"""From columns of keys to group ids, and back to sorted keys for the report.

`containers` reads any container as pieces, a `vocabulary` numbers one column's pieces by the bytes that `values`
gives each key, and `groups` numbers the combinations of columns.
"""

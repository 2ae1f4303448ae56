"""Tables in SQLite and PostgreSQL. Only `Source` and `write_table` use them."""

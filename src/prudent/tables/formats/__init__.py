"""The readers and writers of each format. Only `Source` and `write_table` use them."""

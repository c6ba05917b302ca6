"""The roles of a table's columns, whether it is text, a sheet or a DataFrame."""

"""Reading and writing matrices. A new format is a module in `formats/`, and a line in `dispatch.py`."""

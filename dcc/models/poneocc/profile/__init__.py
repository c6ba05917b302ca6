"""The search for profiles: rows that rise and fall together over some columns."""

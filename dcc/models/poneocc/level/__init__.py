"""Level co-clusters: rows that are raised or lowered in some columns, against their own values in all others."""

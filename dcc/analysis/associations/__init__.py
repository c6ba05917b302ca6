"""Testing a fit's clusters against what else is known of their items."""

"""What a fit finds, and how it is stored."""

"""What the searches for profiles and for levels share in choosing their co-clusters."""

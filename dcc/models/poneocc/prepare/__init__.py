"""What every stage works on: scaled rows, a sample of them, and the columns' own effects."""

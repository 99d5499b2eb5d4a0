"""What every stage speaks in: kernel prototypes, rows, and what a model declares."""

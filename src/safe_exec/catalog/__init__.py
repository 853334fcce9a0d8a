"""What a program does with its arguments: one option engine over the catalog's data."""

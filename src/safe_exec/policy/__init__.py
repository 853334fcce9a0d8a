"""What the user and the project have decided, layered over the shipped policies."""

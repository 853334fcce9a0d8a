"""Readers for the small languages that appear inside arguments. Each turns text into uses."""

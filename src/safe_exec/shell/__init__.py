"""Bash as text: its syntax tree, a strict parser, and word expansion."""

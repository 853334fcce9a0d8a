"""Finds writes to what tenants share, and generates and runs tests of their isolation.

languages/ reads source into the one model in `code`; `evaluate` follows a key through that model; resources/
recognises writes and judges them; `generate`, `contracts` and `verify` act on what `scan` found.
"""

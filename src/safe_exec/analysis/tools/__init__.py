"""The few programs whose arguments are a language of their own. An entry names one with `reader`."""

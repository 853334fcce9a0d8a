"""Lengths of time, as people write them."""

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds(text: str) -> int:
    number, unit = text.strip()[:-1].strip(), text.strip()[-1:].lower()
    if not number.isdecimal() or unit not in _UNITS or not int(number):
        raise ValueError(f"{text!r} is not a length of time, such as 90s, 30m, 2h or 7d")
    return int(number) * _UNITS[unit]

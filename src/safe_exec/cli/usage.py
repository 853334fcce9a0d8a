"""Each subcommand's `--help` ends with examples."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence


def parser_for(name: str, description: str, examples: Sequence[str]) -> ArgumentParser:
    """No option may be abbreviated: the catalog knows `--html` and its kin by their whole names."""
    lines = [example if "safe-exec " in example else f"safe-exec {example}" for example in examples]
    return ArgumentParser(
        f"safe-exec {name}",
        description=description,
        epilog="\n  ".join(["examples:", *lines]),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

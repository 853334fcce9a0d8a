"""Each subcommand's `--help` ends with examples."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter


def parser_for(command: str, description: str, *examples: str) -> ArgumentParser:
    epilog = "\n  ".join(["examples:", *examples])
    return ArgumentParser(
        f"safe-exec {command}", description=description, epilog=epilog, formatter_class=RawDescriptionHelpFormatter
    )

"""The `fastloss` command."""

import sys

from fastloss.extras import require


def main() -> None:
    """Run the command on `sys.argv`."""
    try:
        require("click")
    except ImportError as error:
        sys.exit(f"Error: {error}")
    from fastloss.cli.commands import cli

    cli(prog_name="fastloss")

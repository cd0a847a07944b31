"""The `fastloss` command."""

import atexit
import gc
import sys

from fastloss.extras import require


def main() -> None:
    """Run the command on `sys.argv`."""
    try:
        require("click")
    except ImportError as error:
        sys.exit(f"Error: {error}")
    from fastloss.cli.commands import cli

    atexit.register(gc.freeze)  # spares the exit a search for garbage, which is a tenth of a short run
    cli(prog_name="fastloss")

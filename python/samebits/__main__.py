"""The samebits command."""

import signal
import sys

from samebits._native import run_command


def main() -> None:
    """Runs the command line, and exits with its status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["samebits", *sys.argv[1:]]))


if __name__ == "__main__":
    main()

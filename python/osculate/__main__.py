"""The `osculate` command."""

import signal
import sys

from ._native import run


def main() -> None:
    # Python's handler only sets a flag, which nothing would look at.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run(["osculate", *sys.argv[1:]]))


if __name__ == "__main__":
    main()

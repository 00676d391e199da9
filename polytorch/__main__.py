"""The `polytorch` command, which `python -m polytorch` runs too."""

import signal


def main() -> None:
    """Run the command line. Until a command starts, and after it ends, Ctrl-C just stops it."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    from polytorch.cli import main as command_line

    command_line.main()


if __name__ == "__main__":
    main()

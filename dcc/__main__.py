"""`python -m dcc`."""

from dcc.cli.main import main

if __name__ == "__main__":
    main(prog_name="dcc")

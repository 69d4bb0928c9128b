"""Launcher for a checkout: `python cli.py VERB` is `histoshift VERB`."""

from pipeline.commands.main import main

if __name__ == "__main__":
    main()

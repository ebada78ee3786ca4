"""The command that runs a study. It imports its work only when it runs."""

import typer

commands = typer.Typer()

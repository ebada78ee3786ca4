"""The `fmu-env` command."""

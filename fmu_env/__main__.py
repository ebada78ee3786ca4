"""`python -m fmu_env` is the `fmu-env` command."""

from fmu_env.cli.main import main

main()

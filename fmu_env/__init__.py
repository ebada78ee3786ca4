"""Training and comparing controllers on FMU plants."""

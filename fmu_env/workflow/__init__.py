"""The jobs that users run: train, evaluate, export, co-simulate, check and build."""

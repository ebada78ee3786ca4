"""Open, step and supervise FMUs. Knows nothing of rewards or learning."""

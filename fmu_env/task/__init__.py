"""Task files, expressions, scenarios and action spaces. Knows nothing of FMI calls."""

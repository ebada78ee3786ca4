"""From an FMU's file to a loaded library."""

"""The Modelica library, the built-in tasks and the drive cycles."""

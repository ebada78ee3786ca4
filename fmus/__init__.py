"""The plants built from the Modelica library."""

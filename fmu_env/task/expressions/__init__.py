"""A task's expressions: parsing, names, and the register machine that runs them."""

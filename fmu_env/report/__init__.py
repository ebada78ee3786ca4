"""An evaluation's figures, as tables, a page and a picture."""

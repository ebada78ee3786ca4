"""The learning laws."""

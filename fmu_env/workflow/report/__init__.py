"""Self-contained HTML pages of evaluations and studies."""

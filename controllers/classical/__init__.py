"""Controllers that are calibrated, not learned."""

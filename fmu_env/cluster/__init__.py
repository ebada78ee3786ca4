"""Running plants and jobs on the nodes of a Ray cluster. Ray is imported only on connecting."""

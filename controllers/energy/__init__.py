"""Energy management on an identified model of the vehicle."""

AGENTS = {"ecms": "references:Ecms", "mpc": "references:Mpc", "dp": "references:Dp"}

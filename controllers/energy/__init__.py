"""Energy management on an identified model of the vehicle."""

AGENTS = {
    "sdp": "sdp.agent:Sdp",
    "ecms": "references:Ecms",
    "mpc": "references:Mpc",
    "dp": "references:Dp",
}

"""Online adaptive dynamic programming in continuous time. docs/adp.md states the laws."""

AGENTS = {
    "spi": "agents:SpiAgent",
    "aci": "agents:AciAgent",
    "spi-irl": "agents:IrlAgent",
    "spi-irl-replay": "agents:ReplayAgent",
    "robust-adp": "agents:RobustAgent",
    "spi-off-policy": "agents:OffPolicyAgent",
}

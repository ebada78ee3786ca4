"""What evaluation knows of fuel and charge: a vehicle's figures, charts and gap to DP."""

within Powertrain.Mechanics;
model Planetary "Planetary gear without inertia. Its friction is counted in the final drive."
  parameter Units.Ratio ratio "Teeth of the ring over teeth of the sun";

  Interfaces.Shaft sun;
  Interfaces.Shaft carrier;
  Interfaces.Shaft ring;
equation
  sun.w = (1 + ratio)*carrier.w - ratio*ring.w;
  ring.tau = ratio*sun.tau;
  carrier.tau = -(1 + ratio)*sun.tau;
end Planetary;

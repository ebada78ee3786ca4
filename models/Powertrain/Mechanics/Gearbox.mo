within Powertrain.Mechanics;
model Gearbox "Stepped gears that shift at once. Their friction is counted in the final drive."
  parameter Units.Ratio ratios[:] "Input speed over output speed, from the first gear up";

  Interfaces.Shaft inputShaft;
  Interfaces.Shaft outputShaft;
  input Integer gear "Gear wanted. One that does not exist gives the nearest.";
  output Integer shifts(start = 0, fixed = true) "Number of shifts";
  output Units.Ratio ratio "Ratio of the engaged gear";
  Integer engaged "Engaged gear";
initial equation
  pre(engaged) = engaged;
equation
  engaged = max(1, min(size(ratios, 1), gear));
  // A when-clause would miss its edge in a co-simulation whose master reads outputs after setting inputs.
  ratio = ratios[engaged];
  shifts = pre(shifts) + (if change(engaged) then 1 else 0);
  inputShaft.w = ratio*outputShaft.w;
  outputShaft.tau = -ratio*inputShaft.tau;
end Gearbox;

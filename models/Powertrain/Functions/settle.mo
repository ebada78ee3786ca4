within Powertrain.Functions;
function settle "x, or 0 once it is negligible. Ends a decay before it reaches subnormal numbers, which are slow."
  input Real x;
  output Real y;
algorithm
  y := x - max(-1e-20, min(1e-20, x));
  annotation(Inline = true);
end settle;

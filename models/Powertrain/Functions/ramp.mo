within Powertrain.Functions;
function ramp "0 at x = zero and 1 at x = one, linear between and constant beyond"
  input Real x;
  input Real zero;
  input Real one;
  output Real y;
algorithm
  y := max(0, min(1, (x - zero)/(one - zero)));
  annotation(Inline = true);
end ramp;

within Powertrain.Functions;
function clamp "x, kept between two bounds"
  input Real x;
  input Real low;
  input Real high;
  output Real y;
algorithm
  y := max(low, min(high, x));
  annotation(Inline = true);
end clamp;

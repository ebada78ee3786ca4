within Regulation;
function meanTanh "The mean of tanh from 0 to z, which is log(cosh(z))/z"
  input Real z;
  output Real y;
algorithm
  y := if abs(z) < 0.01 then z/2 - z^3/12 + z^5/45 else (abs(z) + log((1 + exp(-2*abs(z)))/2))/z;
end meanTanh;

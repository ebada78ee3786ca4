model Rod "Heat conduction between a driven end and a cold one. It gets stiffer with the square of n."
  constant Integer n = 300;
  parameter Real diffusivity = 0.1;
  input Real u(start = 0) "Temperature of the driven end";
  output Real y = T[div(n, 10)];
  Real T[n](each start = 0, each fixed = true);
equation
  der(T) = diffusivity * n ^ 2 * (cat(1, {u}, T[1:n - 1]) - 2 * T + cat(1, T[2:n], {0}));
end Rod;

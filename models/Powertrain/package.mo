package Powertrain "Forward models of road vehicles for energy management. Needs no other library."
end Powertrain;

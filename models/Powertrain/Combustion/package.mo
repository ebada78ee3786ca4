within Powertrain;
package Combustion "Engines and their exhaust"
end Combustion;

within Powertrain;
package Combustion "Engines"
end Combustion;

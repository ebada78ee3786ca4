within Powertrain;
package Interfaces "Connectors"
end Interfaces;

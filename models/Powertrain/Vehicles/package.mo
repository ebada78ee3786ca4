within Powertrain;
package Vehicles "Complete vehicles, each of which is built into an FMU"
end Vehicles;

within Powertrain;
package Controls "The driver and the vehicle's own low-level controllers"
end Controls;

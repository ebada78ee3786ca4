within Powertrain;
package Electrical "Storage, machines and loads on a DC bus"
end Electrical;

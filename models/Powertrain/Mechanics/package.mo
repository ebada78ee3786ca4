within Powertrain;
package Mechanics "Body, brakes and driveline"
end Mechanics;

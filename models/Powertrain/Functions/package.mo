within Powertrain;
package Functions "Scalar helpers, inlined and free of events"
end Functions;

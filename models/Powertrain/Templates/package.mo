within Powertrain;
package Templates "What several vehicles have in common"
end Templates;

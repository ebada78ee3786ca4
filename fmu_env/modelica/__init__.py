"""OpenModelica's compiler, and the build of the shipped plants."""

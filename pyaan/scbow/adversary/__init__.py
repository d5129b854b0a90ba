"""The source adversary's cells, and the search for its strength. The game itself is in csrc/scbow/adversary."""

"""The source adversary's groups, and the search for its strength. The game itself is in csrc/scbow/adversary."""

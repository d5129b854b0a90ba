"""The source adversary's groups, and the trial that sets its strength. The game itself is in csrc/scbow/adversary."""

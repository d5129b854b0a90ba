"""The source adversary: the default game with its search for a plan, and the poster's recipe."""

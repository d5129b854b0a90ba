"""The aspect-augmented adversarial network (Zhang, Barzilay and Jaakkola, 2017)."""

"""fastText's model files: reading them as SCBow models, and writing them."""

"""SCBow: a linear classifier over a bag of words and hashed n-grams, with an optional source adversary."""

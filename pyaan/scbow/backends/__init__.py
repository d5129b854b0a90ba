"""What computes SCBow's epochs: the native engine, or torch."""

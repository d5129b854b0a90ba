"""Pretrained word vectors, for both models."""

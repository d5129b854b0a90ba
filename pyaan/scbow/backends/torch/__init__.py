"""The poster's model in torch, for a GPU or several processes."""

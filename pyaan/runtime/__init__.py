"""The process and its machine: cores, memory, devices, ranks, safe writes and messages."""

"""SCBow's trainers in torch, over pyaan.ops, for GPUs and several machines."""

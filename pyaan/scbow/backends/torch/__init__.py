"""SCBow's trainers again in torch, over pyaan.ops, for GPUs and several machines."""

"""A combiner whose series lie on many machines: `shards` cuts up its state, and `call` runs it."""

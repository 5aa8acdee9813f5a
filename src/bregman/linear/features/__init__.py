"""From arrays, frames and tokens to the slots of the weight table."""

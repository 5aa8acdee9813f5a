"""Files of examples, read a block at a time. `reading.Reader` is the way in."""

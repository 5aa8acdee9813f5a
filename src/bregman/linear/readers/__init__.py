"""Files of examples, read a block at a time. `reading.ExampleReader` is the way in."""

"""One row at a time, in microseconds.

A row goes through the same compiled tokenizer, parsers and learning loops as a batch does. What is saved is the
Python around them: buffers are made once, and the plan for a dict's keys is remembered.
"""

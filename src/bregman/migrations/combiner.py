"""Saved combiners."""

from bregman.migrations.learner import with_fields_renamed

STEPS = {1: lambda saved: saved, 2: with_fields_renamed}

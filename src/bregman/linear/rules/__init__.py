"""The two learning rules, and `scorer.Scorer`, which holds the weights that one of them learns."""

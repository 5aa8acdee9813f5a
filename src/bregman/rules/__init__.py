"""Update rules, each with its certificate."""

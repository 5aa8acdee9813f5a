"""What FTL and FTRL need to keep the losses themselves, and to solve for each decision."""

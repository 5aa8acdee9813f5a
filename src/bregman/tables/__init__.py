"""From any data frame to typed columns: names, numbers and times. Every job reads its input through here."""

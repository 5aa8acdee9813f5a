"""What ``keep`` adds to a state: recent rows stay open, so that a revised outcome can be replayed.

``record`` keeps the rows and a checkpoint from before them. ``replay`` runs the stages again from that checkpoint,
and moves it along. ``reissue`` shows a row that comes again as it was issued, and ``table`` lays the rows out.
"""

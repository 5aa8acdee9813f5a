"""A user's own river regressor. Released pickles name it, so that they hold nothing of river's that may change."""

from river import base


class Column(base.Regressor):
    """Predicts one of the features."""

    def __init__(self, name):
        self.name = name
        self.rows = 0

    def learn_one(self, x, y):
        self.rows += 1

    def predict_one(self, x):
        return x.get(self.name)

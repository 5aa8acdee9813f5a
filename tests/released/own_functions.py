"""A user's own code. Released pickles name this module and its functions, so neither may be renamed."""

import math


def log_cosh(p, y):
    return math.log(math.cosh(p - y))


def log_cosh_slope(p, y):
    return math.tanh(p - y)


def cosh(w):
    return math.cosh(w)


def sinh(w):
    return math.sinh(w)


def distance(w):
    return float(((w - 0.3) ** 2).sum())


def distance_gradient(w):
    return 2 * (w - 0.3)


def double(w):
    return 2 * w


def sphere(w):
    return w @ w - 0.38

"""Synthetic control: what would a region have done without a policy?

Mix untreated regions, with weights on a simplex, to match the treated one before the policy. The difference
afterwards estimates the effect. Doing the same for each untreated region shows how large a difference
chance alone gives. The panel is simulated, so the true effect is known.
"""

import numpy as np

import bregman as bg

YEARS, POLICY, REGIONS, TRUE_EFFECT = 40, 28, 38, -12.0


def simulate(rng):
    """Sales by year and region, driven by three common trends. Region 0 gets the policy."""
    trends = rng.normal(0, 3, (YEARS, 3)).cumsum(axis=0)
    exposures = rng.uniform(0, 1, (3, REGIONS))
    exposures[:, 0] = exposures[:, 1:4].mean(axis=1)
    sales = 100 + trends @ exposures + rng.normal(0, 0.5, (YEARS, REGIONS))
    sales[POLICY:, 0] += TRUE_EFFECT
    return sales


def fit(treated, donors):
    """The solve on the years before the policy, and the treated region less its synthetic twin in all years."""
    result = bg.least_squares(donors[:POLICY], treated[:POLICY], bg.Simplex(donors.shape[1]))
    if not result.success:
        raise RuntimeError(result.message)
    return result, treated - donors @ result.x


def surprise(differences):
    """How much worse the twin fits after the policy than before."""
    return np.sqrt(np.mean(differences[POLICY:] ** 2) / np.mean(differences[:POLICY] ** 2))


sales = simulate(np.random.default_rng(0))
donors = sales[:, 1:]
result, differences = fit(sales[:, 0], donors)
effect = differences[POLICY:].mean()
placebos = [surprise(fit(donors[:, i], np.delete(donors, i, axis=1))[1]) for i in range(REGIONS - 1)]
rank = 1 + sum(placebo >= surprise(differences) for placebo in placebos)

print(f"Squared error before the policy: {result.fun:.3f}, proven within {result.gap:.0e} of the least")
for donor in np.flatnonzero(result.x):
    print(f"  region {donor + 1:2}: {result.x[donor]:.3f}")
print(f"Estimated effect: {effect:.2f} (the true one is {TRUE_EFFECT})")
print(f"Among {REGIONS} regions, the treated one's surprise ranks {rank}")

"""Price an American put by least-squares Monte Carlo on Laguerre functions, against a binomial tree."""

import numpy as np

import basisfit as bf

SPOT, STRIKE, RATE, VOLATILITY, DATES = 36.0, 40.0, 0.06, 0.2, 50
STEP = 1 / DATES
rng = np.random.default_rng(0)


def paths(count):
    shocks = rng.standard_normal((DATES, count // 2))
    moves = (RATE - VOLATILITY**2 / 2) * STEP + VOLATILITY * STEP**0.5 * np.hstack([shocks, -shocks])
    return SPOT * np.exp(np.cumsum(moves, axis=0))


def price(prices, rules):
    """The mean discounted payoff. Where `rules` has no value of waiting for a date, one is fitted."""
    cash = np.maximum(STRIKE - prices[-1], 0)
    for date in range(DATES - 2, -1, -1):
        cash *= np.exp(-RATE * STEP)
        paying = np.flatnonzero(prices[date] < STRIKE)
        X, payoff = prices[date, paying, None], STRIKE - prices[date, paying]
        if date not in rules:
            rules[date] = bf.ProjectionRegressor(bf.Laguerre()).fit(X, cash[paying])
        stop = payoff > rules[date].predict(X)
        cash[paying[stop]] = payoff[stop]
    return np.exp(-RATE * STEP) * cash.mean()


def tree(steps_between=100):
    steps = DATES * steps_between
    up, growth = np.exp(VOLATILITY / steps**0.5), np.exp(RATE / steps)
    chance, values = (growth - 1 / up) / (up - 1 / up), np.zeros(steps + 1)
    for step in range(steps, 0, -1):
        if step % steps_between == 0:
            values = np.maximum(values, STRIKE - SPOT * up ** np.arange(-step, step + 1, 2))
        values = (chance * values[1:] + (1 - chance) * values[:-1]) / growth
    return values[0]


rules = {}
price(paths(100_000), rules)
fresh, exact = price(paths(400_000), rules), tree()
dimensions = [rule.dimensions_[0] for rule in rules.values()]
print(f"Fresh paths: {fresh:.4f}. Tree: {exact:.4f}. Laguerre functions: {min(dimensions)} to {max(dimensions)}.")

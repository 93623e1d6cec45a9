"""Posteriors worked out slowly with SciPy, sharing nothing with the solver, and a way to question the solver."""

import itertools

import numpy as np
from scipy import integrate, optimize, special, stats

from trialdesign.engine import solver
from trialdesign.engine.solver import IDENTITY, LOG, LOGIT, NO_ARM
from trialdesign.model.solvers.exact import exact_solver
from trialdesign.protocol.design import Design
from trialdesign.protocol.priors import components

_NODES, _WEIGHTS = special.roots_sh_legendre(20)
_LADDER = np.concatenate([-np.geomspace(1e24, 1e-6, 150), [0], np.geomspace(1e-6, 1e24, 150)])
_SERIES = itertools.count(1)


def beta(a, b, **more):
    return {"dist": "beta", "a": a, "b": b, **more}


def gamma(shape, rate, **more):
    return {"dist": "gamma", "shape": shape, "rate": rate, **more}


def normal(mean, sd, dist="normal", **more):
    return {"dist": dist, "mean": mean, "sd": sd, **more}


def student(df, mean, scale, **more):
    return {"dist": "student_t", "df": df, "mean": mean, "scale": scale, **more}


class Case:
    """Each arm is (prior, outcomes, total, squares, exposure); trailing zeros may be left out."""

    def __init__(self, kind, arms, **outcome):
        self.design = Design.model_validate(
            {
                "name": "case",
                "trial": {"name": "case", "max_patients": 100},
                "outcome": {"type": kind, "better": "higher", **outcome},
                "arms": {f"arm{k}": {"prior": arm[0]} for k, arm in enumerate(arms)},
            }
        )
        self.solver = exact_solver(self.design)
        self.data = np.zeros(1, solver.DATA)[0]
        self.data["series"] = next(_SERIES)
        self.out = np.zeros(solver.ANSWER_SIZE)
        self.observe([arm[1:] for arm in arms])

    def observe(self, summaries):
        self.summaries = [(*summary, *[0] * (4 - len(summary))) for summary in summaries]
        self.data["version"] = next(_SERIES)
        for k, summary in enumerate(self.summaries):
            self.data["arms"][k] = (*summary, 0, 0)

    def ask(
        self,
        quantity,
        *,
        arms=None,
        among=None,
        control=NO_ARM,
        scale=IDENTITY,
        shift=0.0,
        key=0,
        precise=False,
        bound=0.0,
    ):
        among = range(len(self.summaries)) if among is None else among
        arms = [k for k in among if k != control] if arms is None else list(arms)
        bits = [sum(1 << k for k in chosen) for chosen in (arms, among)]
        query = np.array([(quantity, *bits, control, scale, shift, key, precise, bound, 0)], solver.QUERY)[0]
        self.out[: solver.MAX_ARMS] = -7
        self.solver.solve(self.solver.memory, self.data, np.zeros(0, solver.PATIENT), query, self.out)
        assert quantity == solver.FUTURE or np.all(np.delete(self.out[: solver.MAX_ARMS], arms) == -7)
        return self.out[arms]

    def posteriors(self):
        arms = zip(self.design.arms.values(), self.summaries, strict=True)
        return [Posterior(self.design.outcome, arm.prior, *summary) for arm, summary in arms]


class Posterior:
    """On the link scale: Gauss–Legendre over a dense mesh that closes in on every peak."""

    def __init__(self, outcome, prior, outcomes, total, squares, exposure):
        self.outcome, self.prior = outcome, components(prior, outcome)
        self.outcomes, self.total, self.squares, self.exposure = outcomes, total, squares, exposure
        self.link = {"binary": LOGIT, "normal": IDENTITY}.get(outcome.type, LOG)
        centres = [total / max(outcomes, 1)] if outcome.type == "normal" else [0.0]
        centres += [part.parameters[0] for part in self.prior if part.family in ("normal", "student_t")]
        coarse = np.unique(np.add.outer(centres, _LADDER))
        peaks = np.array([peak for part in self.prior for peak in self._peaks(part, coarse)])
        mesh = np.unique(np.add.outer([*centres, *peaks], _LADDER))
        self.top = self.log_density(peaks).max()
        kept = np.flatnonzero(self.log_density(mesh) - self.top > -300)
        self.mesh = mesh[max(kept[0] - 1, 0) : kept[-1] + 2]
        self.area = 1.0
        masses = self._between(self.mesh[:-1], self.mesh[1:], self.pdf)
        self.area = masses.sum()
        self.below = np.append(0, np.cumsum(masses)) / self.area
        levels = special.expit(np.linspace(-33, 33, 23))
        steps = np.searchsorted(self.below, levels).clip(max=len(masses))
        self.marks = np.append(self.mesh[np.append(steps[0] - 1, steps)], centres)
        self.marks = np.append(self.marks, np.add.outer(peaks, [-1, -0.1, -0.01, 0, 0.01, 0.1, 1]))

    def _peaks(self, part, mesh):
        def depth(x):
            return -(self._log_prior(part, x) + self._log_likelihood(x))

        values = depth(mesh)
        lowest = np.flatnonzero((values[1:-1] <= values[:-2]) & (values[1:-1] < values[2:])) + 1
        for i in lowest[np.argsort(values[lowest])][:2]:
            yield optimize.minimize_scalar(depth, bounds=(mesh[i - 1], mesh[i + 1]), options={"xatol": 1e-7}).x

    def _log_prior(self, part, x):
        match part.family, part.parameters:
            case "beta", (a, b):
                return a * special.log_expit(x) + b * special.log_expit(-x) - special.betaln(a, b)
            case "gamma", (shape, rate):
                constant = shape * np.log(rate) - special.gammaln(shape) if rate else 0
                return shape * x - rate * np.exp(np.minimum(x, 300)) + constant
            case "normal", (mean, sd):
                return -(((x - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
            case "student_t", (mean, scale, df):
                peak = np.log(stats.t.pdf(0, df) / scale)
                return peak - (df + 1) / 2 * np.log1p(((x - mean) / scale) ** 2 / df)
        return 0 * x

    def _log_likelihood(self, x):
        n, total, outcome = self.outcomes, self.total, self.outcome
        if outcome.type == "binary":
            return total * special.log_expit(x) + (n - total) * special.log_expit(-x)
        if outcome.type == "normal":
            misfit = n * (x - total / max(n, 1)) ** 2
            if outcome.sd_known:
                return -misfit / (2 * outcome.sd**2)
            return -(n + 1) / 2 * np.log1p(misfit / (outcome.sd**2 + self.squares))
        if outcome.dispersion:
            odds = x + np.log(outcome.dispersion * outcome.exposure)
            return total * special.log_expit(odds) + n / outcome.dispersion * special.log_expit(-odds)
        return total * x - self.exposure * np.exp(np.minimum(x, 300))

    def log_density(self, x):
        terms = [np.log(part.weight) + self._log_prior(part, x) for part in self.prior]
        return np.logaddexp.reduce(terms) + self._log_likelihood(x)

    def pdf(self, x):
        return np.exp(self.log_density(x) - self.top) / self.area

    @staticmethod
    def _between(low, high, function):
        return function(low[..., None] + (high - low)[..., None] * _NODES) @ _WEIGHTS * (high - low)

    def cdf(self, x):
        x = np.clip(np.asarray(x), self.mesh[0], self.mesh[-1])
        cell = np.searchsorted(self.mesh, x, side="right") - 1
        return self.below[cell] + self._between(self.mesh[cell], x, self.pdf)

    def expect(self, function):
        return self._between(self.mesh[:-1], self.mesh[1:], lambda x: function(x) * self.pdf(x)).sum()

    def value(self, x, scale):
        """g(θ)."""
        if scale == self.link:
            return x
        if self.link == LOG:
            return np.exp(np.minimum(x, 300))
        return special.expit(x) if scale == IDENTITY else special.log_expit(x)

    def moved(self, x, scale, shift):
        """The point at which g(θ) is `shift` more than at x."""
        if scale == self.link or shift == 0:
            return x + shift
        with np.errstate(divide="ignore"):
            if self.link == LOG:
                return np.log(np.maximum(self.value(x, scale) + shift, 0))
            if scale == IDENTITY:
                return np.log(np.maximum(special.expit(x) + shift, 0) / np.maximum(special.expit(-x) - shift, 0))
            log_p = np.minimum(special.log_expit(x) + shift, 0)
            return log_p - np.log(-np.expm1(log_p))


def _integral(function, marks):
    marks = np.unique(marks[np.isfinite(marks)])
    starts, lengths = marks[:-1], np.diff(marks)

    def every_stretch(t):  # the substitution tames singularities at the marks
        return function(starts + lengths * special.betainc(3, 3, t)) @ lengths * 30 * (t * (1 - t))[:, 0] ** 2

    return integrate.cubature(every_stretch, [0], [1], atol=1e-12, rtol=0, max_subdivisions=12).estimate


def _marks(posteriors, scale=IDENTITY, shift=0.0):
    marks = np.concatenate([posterior.marks for posterior in posteriors])
    return np.append(
        marks, posteriors[0].moved(np.append(marks, [-1e30, 1e30]), scale, shift).clip(marks.min(), marks.max())
    )


def exceeds(arm, control, scale, shift):
    marks = _marks([arm, control], scale, -shift)
    return _integral(lambda x: control.pdf(x) * (1 - arm.cdf(arm.moved(x, scale, shift))), marks)


def _against_others(posteriors, factor, marks):
    def share(arm):
        others = [other for other in posteriors if other is not arm]
        return _integral(lambda x: arm.pdf(x) * np.prod([factor(other, x) for other in others], axis=0), marks)

    return np.array([share(arm) for arm in posteriors])


def highest(posteriors):
    return _against_others(posteriors, lambda other, x: other.cdf(x), _marks(posteriors))


def lowest(posteriors):
    return _against_others(posteriors, lambda other, x: 1 - other.cdf(x), _marks(posteriors))


def within(posteriors, scale, shift):
    marks = _marks(posteriors, scale, -shift)
    return _against_others(posteriors, lambda arm, x: arm.cdf(arm.moved(x, scale, shift)) - arm.cdf(x), marks).sum()


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _random_component(rng, kind, truth, wild):
    least = 0.001 if wild else 0.3
    centre = {"binary": special.logit, "normal": float}.get(kind, np.log)(truth) + rng.normal() * (3 if wild else 0.5)
    width = _log_uniform(rng, *((0.01, 30) if wild else (0.1, 3)))
    if rng.random() < 0.4:
        return normal(centre, width, {"binary": "logit_normal", "normal": "normal"}.get(kind, "lognormal"))
    if kind == "normal":
        return student(_log_uniform(rng, 1, 100), centre, width)
    size = _log_uniform(rng, least, 1e4 if wild else 100)
    if kind == "binary":
        return beta(least + size * special.expit(centre), least + size * special.expit(-centre))
    return gamma(size, size / np.exp(centre))


def random_case(rng, arms):
    """Half are everyday trials; the rest have extreme priors, conflict with them, or very unequal arms."""
    kind, wild = str(rng.choice(["binary", "binary", "normal", "count"])), rng.random() < 0.5
    outcome = {"sd": 1.0, "sd_known": bool(rng.random() < 0.3)} if kind == "normal" else {}
    if kind == "count" and rng.random() < 0.4:
        outcome = {"dispersion": _log_uniform(rng, 0.01, 1.5), "exposure": 2.0}
    size, level, made = _log_uniform(rng, 1, 200_000 if rng.random() < 0.3 else 300), rng.normal() * 2, []
    plain = rng.random() < 0.3
    for _ in range(arms):
        n = min(int(size * np.exp(rng.normal() * (2 if wild else 0.4))), 200_000)
        x = level + rng.normal() * 2 / np.sqrt(size + 3)
        truth = {"binary": special.expit(x), "normal": x, "count": np.exp(x)}[kind]
        count = 0 if plain else rng.choice([0, 1, 1, 1, 2, 3])
        parts = [_random_component(rng, kind, truth, wild) for _ in range(count)]
        prior = parts[0] if count == 1 else None
        if count > 1:
            prior = {
                "mixture": [{**part, "weight": w} for part, w in zip(parts, rng.dirichlet([1] * count), strict=True)]
            }
        n = max(n, int(prior is None and kind != "binary"))
        if kind == "binary":
            made.append((prior, n, rng.binomial(n, truth)))
        elif kind == "normal":
            made.append((prior, n, rng.normal(n * truth, np.sqrt(n)), rng.chisquare(n - 1) if n > 1 else 0))
        else:
            made.append((prior, n, rng.poisson(2 * n * truth), 0, 2 * n))
    return Case(kind, made, **outcome)


def random_margin(rng, case):
    """A scale, and a shift of about the size that the data leave in doubt."""
    kind = case.design.outcome.type
    scale = rng.choice({"binary": [IDENTITY, IDENTITY, LOG, LOGIT], "normal": [IDENTITY]}.get(kind, [IDENTITY, LOG]))
    size = np.mean([summary[0] for summary in case.summaries]) + 4
    return int(scale), float(rng.normal() / np.sqrt(size) * rng.choice([1, 1, 0.3, 1e-4]))


def errors(case, scale, shift):
    """The solver's largest absolute error in each kind of probability: as usually asked, and when precise."""
    posteriors = case.posteriors()
    control, *rest = posteriors
    fixed = control.mesh[np.searchsorted(control.below, 0.3)]
    value = float(control.value(np.clip(fixed, -12, 12), scale))
    point = np.clip(fixed, -12, 12)
    margin = {"control": 0, "scale": scale, "shift": shift}
    checks = {
        "highest": (solver.HIGHEST, {}, highest(posteriors)),
        "lowest": (solver.LOWEST, {}, lowest(posteriors)),
        "exceeds": (solver.EXCEEDS, margin, [exceeds(arm, control, scale, shift) for arm in rest]),
        "within": (solver.WITHIN, {"scale": scale, "shift": abs(shift)}, within(posteriors, scale, abs(shift))),
        "fixed": (solver.EXCEEDS, {"scale": scale, "shift": value}, [1 - arm.cdf(point) for arm in posteriors]),
    }
    return {
        name: [np.abs(case.ask(quantity, precise=precise, **details) - wanted).max() for precise in (False, True)]
        for name, (quantity, details, wanted) in checks.items()
    }

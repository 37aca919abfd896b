"""pullback's names on NumPy and SciPy, with no derivatives: the independent reference."""

from types import SimpleNamespace

import numpy as np
import scipy

from random_programs.twin import arrays, control, linalg, nn, random, solves, sparse


class Namespace:
    """Looks for a name in each of its sources in turn."""

    def __init__(self, *sources):
        self._sources = sources

    def __getattr__(self, name):
        found = next(getattr(source, name) for source in self._sources if hasattr(source, name))
        setattr(self, name, found)
        return found


TWIN = Namespace(
    SimpleNamespace(
        linalg=Namespace(linalg, np.linalg, scipy.linalg),
        fft=scipy.fft,
        integrate=scipy.integrate,
        interpolate=scipy.interpolate,
        ndimage=scipy.ndimage,
        signal=scipy.signal,
        spatial=scipy.spatial,
        special=scipy.special,
        stats=scipy.stats,
        nn=nn,
        random=random,
        ode=SimpleNamespace(solve=solves.solve, solve_ivp=solves.solve_ivp, Event=solves.Event),
        optim=SimpleNamespace(argmin=solves.argmin),
        root=solves.root,
        sparse=sparse,
    ),
    control,
    arrays,
    np,
)

"""At which level an image's classes are: its pixels, small cells or large ones."""

from math import log2
from typing import NamedTuple

import numpy as np

from gpuseg.methods import scale
from gpuseg.methods.hybrid import projection
from gpuseg.methods.hybrid.pixel_sample import read
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.texture_fit import LARGE_CELLS, SMALL_CELLS, Recipe


class Level(NamedTuple):
    recipe: Recipe | None  # None for pixel classes
    cell: int

    @property
    def name(self) -> str:
        return self.recipe.name if self.recipe else "pixels"


def levels(scene: Scene) -> list[Level]:
    """The three that a scene may have."""
    small = max(scale.SMALLEST_CELL, scene.scale // 2)
    return [Level(None, 1), Level(SMALL_CELLS, small), Level(LARGE_CELLS, scene.scale)]


def cues(scene):
    c = {}
    grid, b = scene.cells(scene.scale)
    iso, anti = projection.bases(grid)
    be = scene.backend
    for n, B in (("i", iso), ("a", anti)):
        r = projection.learn(b, B, 1).ratios.clip(0.5)
        L = np.log(r)
        c[n + "1"] = L[0]
        c[n + "2"] = L[1]
        c[n + "3"] = L[2]
        c[n + "4"] = L[3]
        c[n + "s"] = L[:6].mean()
        c[n + "all"] = L.mean()
        if n == "i":
            A = projection.learn(b, B, 4).weights.astype("f4")
    x = np.tensordot(A, b.features, 1)
    bb = b._replace(features=x)
    s = [bb.steps(l) for l in (1, 2, 3)]
    s = [np.square(v).sum(1) if len(v) else np.ones(1) for v in s]
    tot = x[:, b.known].var(1).sum() + 1e-3
    c["m12"] = np.log((np.median(s[1]) + 0.01) / (np.median(s[0]) + 0.01))
    c["m23"] = np.log((np.median(s[2]) + 0.01) / (np.median(s[1]) + 0.01))
    c["k2"] = np.log((s[1].mean() + 0.01) / (np.median(s[1]) + 0.01))
    c["t2"] = np.log((s[1].mean() + 0.01) / tot)
    c["cellvar"] = np.log(((A @ b.cells).var(1).sum() + 0.01) / tot)
    z = max(1, scene.scale // 8)
    pl = scene.places(4096, np.random.default_rng(0))
    P = scene.pyramid.at(1)
    v = read(P, pl, be)
    T = v.var(0).sum() + 1
    for l in (1, 2, 4, 8, 16):
        m = scene.moved(pl, l * z)
        d = np.square(read(P, m, be) - v).sum(2)[m != pl]
        d = d if len(d) else np.zeros(1)
        c[f"v{l}"] = np.log((d.mean() / 2 + 1) / T + 0.01)
        c[f"q{l}"] = np.log((np.sqrt(d).mean() + 1) / (np.sqrt(d.mean()) + 1))
        c[f"md{l}"] = np.log((np.median(d) + 1) / T + 0.003)
    c["spectral"] = scene.sampler.bands not in (1, 3)
    c["grey"] = v.shape[1] == 1 or v[:, 1:].var(0).sum() < 1
    c["px"] = np.log(min(scene.pixels, 512**2))
    c["zoom"] = np.log2(scene.scale)
    c["hue"] = np.log(v[:, 1:].var(0).sum() / T + 0.01)
    y = (v[:, 0] - v[:, 0].mean()) / (v[:, 0].std() + 1)
    c["bim"] = np.log(((y**4).mean() - (y**3).mean() ** 2).clip(1, 10))
    c["sur"] = len(scene.surrounds) > 0
    for a, b_ in ((1, 2), (2, 4), (4, 8), (8, 16), (1, 4), (4, 16)):
        c[f"r{a}_{b_}"] = c[f"v{b_}"] - c[f"v{a}"]
        c[f"mr{a}_{b_}"] = c[f"md{b_}"] - c[f"md{a}"]
    for l in (1, 2, 4, 8, 16):
        c[f"sk{l}"] = c[f"v{l}"] - c[f"md{l}"]
    # the same among the blocks like the busiest
    from itertools import islice

    from gpuseg.methods import k_means

    pts = x[:, b.known].T
    cen = list(islice(k_means.growing(pts, np.ones(len(pts))), 3))
    nb = len(b.features)
    npl = len(P)
    act = np.exp2((b.features[-2 * npl - (11 + npl - 1) :][:4].mean(0)) / 32)[b.known]
    for kk in (2, 3):
        lab = k_means.nearest_centres(pts, cen[min(kk, len(cen)) - 1])
        sh = np.bincount(lab, act) / act.sum()
        c[f"dom{kk}"] = sh.max()
        if kk == 2:
            kn = b.known.copy()
            kn[b.known] = lab == sh.argmax()
            from scipy import ndimage

            k2 = ndimage.binary_erosion(kn, border_value=1)
            kn = k2 if k2.sum() > 30 else kn
            L = np.log(
                projection.learn(b._replace(known=kn), np.eye(nb, dtype="f4"), 1).ratios.clip(0.5)
            )
            c["d1"] = L[0]
            c["d2"] = L[1]
            c["ds"] = L[:6].mean()
    from gpuseg.methods.hybrid import pixel_fit, pixel_sample

    ps = pixel_sample.draw(scene)
    t, i = pixel_fit.search(ps, 0)
    two = t[min(2, len(t) - 1)].cues
    c["Pscore"] = np.arcsinh((t[i].score() - t[0].score()) / 5)
    c["Pres"] = two.residual
    c["Pb"] = np.log(two.border + 0.005)
    c["Psoft"] = two.softness
    return c


def choose(scene: Scene, asked: int | None) -> Level:
    """The level, within what the `scale` that was asked for allows."""
    if asked == 1:
        return Level(None, 1)
    if asked:
        return Level(LARGE_CELLS, 1 << round(log2(asked)))
    return levels(scene)[2]

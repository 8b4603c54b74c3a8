"""Generated scenes of the kinds that the labelled sets lack. Each is made from a seed."""

import numpy as np
from scipy import ndimage, special
from scipy.spatial import KDTree
from skimage import draw

from benchmarks.labelled import UNLABELLED, Case
from gpuseg import scenes
from gpuseg.base.arrays import Array


def phases(seed: int) -> Case:
    """Grains or fields of two to six colours in unequal shares, blurred, noisy and unevenly lit."""
    rng = np.random.default_rng(seed)
    shape, count = _shape(rng, 96), rng.integers(2, 7)
    fields = _blobs((count, *shape), rng.uniform(4, 16), rng)
    truth = (fields + rng.uniform(0, 1.5, (count, 1, 1))).argmax(0)
    return _painted(truth, rng)


def shaded(seed: int) -> Case:
    """Two or three grey phases with little noise, under a ramp of light of 15% to 25%."""
    rng = np.random.default_rng(seed)
    first, second = _blobs((2, *_shape(rng)), rng.uniform(4, 12), rng)
    truth = np.where(second > rng.uniform(1.5, 4), 2, first > rng.uniform(-1, 0.3))
    image = np.take([rng.uniform(20, 70), rng.uniform(110, 170), 240], truth)
    image = ndimage.gaussian_filter(image, rng.uniform(0, 1.5))
    image += rng.normal(0, rng.uniform(3, 10), truth.shape)
    return Case(image * np.linspace(rng.uniform(0.75, 0.85), 1, truth.shape[1]), truth)


def plots(seed: int) -> Case:
    """Wide regions of up to 30 flat colours."""
    rng = np.random.default_rng(seed)
    count = int(2 ** rng.uniform(1, 4.95))
    return _painted(scenes.regions(_shape(rng), count, count * rng.integers(1, 4), seed) - 1, rng)


def farmland(seed: int) -> Case:
    """Hundreds of fields of a few covers, one of them rough, often beside sea, marsh and surf."""
    rng = np.random.default_rng(seed)
    shape, count, bands = _shape(rng), rng.integers(3, 8), rng.choice([3, 3, 4, 8])
    plots = rng.random((int(np.prod(shape) / rng.uniform(9, 26) ** 2), 2)) * shape
    pixels = np.indices(shape).reshape(2, -1).T
    plot = KDTree(plots).query(pixels, p=np.inf)[1].reshape(shape)
    odds = _blobs((count, *shape), 40, rng)[:, *plots.astype(int).T] + rng.gumbel(
        size=(count, len(plots))
    )
    cover = odds.argmax(0)
    means = rng.uniform(60, 200, (count, 1)) + rng.normal(0, 22, (count, bands))
    colours = means[cover] * rng.normal(1, 0.05, (len(plots), 1)) + rng.normal(
        0, 3, (len(plots), bands)
    )
    truth = cover[plot]
    image = colours[plot] + (np.where(truth, 4, 18) * _blobs(shape, 0.7, rng))[..., None]
    if bands > 3 and seed % 2:  # the next draws are the same with a village or without
        _add_village(image, truth, np.random.default_rng(seed))
    coast = np.tensordot(rng.normal(size=2), np.indices(shape), 1)
    coast = coast / coast.std() + _blobs(shape, 25, rng) / 4
    shore = np.quantile(coast, rng.uniform(0.25, 0.6))
    if seed % 4:
        sea = coast < shore
        swell = rng.uniform(1, 5) * _blobs(shape, rng.uniform(5, 40), rng)
        image[sea], truth[sea] = rng.uniform(10, 70, bands) + swell[sea, None], UNLABELLED
    if seed % 4 > 1:
        marsh = sea & (_blobs(shape, 60, rng) > 0)
        reeds = 8 * _blobs(shape, 1, rng) + 30 * (np.abs(_blobs(shape, 12, rng)) < 0.15)
        image[marsh] = rng.uniform(20, 80, bands) + reeds[marsh, None]
        beach = np.abs(coast - np.quantile(coast, rng.uniform(0.03, 0.15))) < 0.06
        image[beach] = (rng.uniform(150, 300) + 30 * np.sin(100 * coast))[beach, None]
    image = ndimage.gaussian_filter(image, rng.uniform(0.5, 1), axes=(0, 1))
    return Case(image + rng.normal(0, rng.uniform(0.5, 2.5), image.shape), truth)


def countryside(seed: int) -> Case:
    """Wide, mottled and furrowed fields between hedges, in one or three bands, among woods.

    Most have a rough marsh and a calm sea besides, which are textures by any measure.
    """
    rng = np.random.default_rng(seed)
    shape, count, width = _shape(rng, 300), rng.integers(3, 6), rng.uniform(15, 42)
    at = np.indices(shape) + rng.uniform(2, 8) * _blobs((2, *shape), 40, rng)
    turn = np.exp(1j * rng.uniform(0, np.pi)) * (at[0] + 1j * at[1])
    turned = np.stack([turn.real / rng.uniform(1, 2), turn.imag], 2)
    plots = rng.choice(turned.reshape(-1, 2), int(np.prod(shape) / width**2 / 1.5))
    plot = KDTree(plots).query(turned, p=np.inf)[1]
    cover = rng.integers(1, count, len(plots)) * (rng.random(len(plots)) > rng.uniform(0.2, 0.5))
    hedged = ndimage.morphological_gradient(plot, 2).astype(bool) & (plot % 3 == 0)
    truth = np.where(hedged, 0, cover[plot])
    means = np.r_[40, rng.permutation(np.linspace(85, 170, count - 1))][:, None]
    means = means * rng.normal(1, 0.13, (count, 3))
    image = means[truth] * rng.normal(1, 0.07, (len(plots), 1))[plot]
    furrows = np.sin(
        rng.uniform(0.8, 2, len(plots))[plot] * np.where(plot % 2, turn.real, turn.imag)
    )
    mottle = _blobs(shape, 4, rng) + rng.uniform(0, 1.5, len(plots))[plot] * furrows
    crowns = _blobs(shape, rng.uniform(0.5, 1.2), rng) + 0.5 * _blobs(shape, 3, rng)
    image += np.where(truth, rng.uniform(2, 5) * mottle, rng.uniform(4, 10) * crowns)[..., None]
    scrub = special.expit(3 * _blobs(shape, 10, rng) - rng.uniform(0, 2))  # and houses, and tracks
    image += (rng.uniform(15, 45) * scrub * _blobs(shape, rng.uniform(0.7, 1.6), rng))[..., None]
    coast = np.tensordot(rng.normal(size=2), np.indices(shape), 1)
    coast = coast / coast.std() + _blobs(shape, 40, rng) / 4
    if seed % 4:
        sea = coast < np.quantile(coast, rng.uniform(0.15, 0.45))
        marsh = sea & (_blobs(shape, 80, rng) > 0)
        image[sea] = rng.uniform(50, 110, 3) + 8 * _blobs(shape, 20, rng)[sea, None]
        image[marsh], truth[sea] = rng.uniform(30, 60, 3) + 5 * crowns[marsh, None], UNLABELLED
    image = ndimage.gaussian_filter(image, rng.uniform(0.5, 1), axes=(0, 1))
    image += rng.normal(0, rng.uniform(1.5, 4), image.shape)
    return Case(image.mean(2) if seed % 5 == 0 else image, truth)


def _add_village(image: Array, truth: Array, rng: np.random.Generator) -> None:
    """Scatter roofs of one pixel over 3% to 6% of a scene, among gardens of its mean colour."""
    centre = rng.uniform(0.2, 0.8, (2, 1, 1)) * np.reshape(truth.shape, (2, 1, 1))
    away = np.hypot(*(np.indices(truth.shape) - centre))
    inside = away < np.quantile(away, rng.uniform(0.03, 0.06))
    roofs = (rng.random(truth.shape) < 0.2) * rng.normal(0, 1, truth.shape)
    tint = rng.normal(0, 120, image.shape[2])
    image[inside], truth[inside] = image.mean((0, 1)) + roofs[inside, None] * tint, truth.max() + 1


def landscape(seed: int) -> Case:
    """Covers that grade into each other, mottled at the pixel, in many bands. One is rare."""
    rng = np.random.default_rng(seed)
    shape, count, bands = _shape(rng), rng.integers(4, 9), rng.choice([4, 6, 10])
    odds = _blobs((count, *shape), rng.uniform(2, 6), rng) + 0.7 * _blobs((count, *shape), 25, rng)
    odds += np.r_[-2, rng.uniform(0, 1.5, count - 1)][:, None, None]
    shares = special.softmax(rng.uniform(1.5, 4) * odds, 0)
    means = rng.normal(size=(count, 4)) * (1.5, 1, 0.7, 0.4)
    means[0] *= 4 / np.linalg.norm(means[0])
    mottle = rng.uniform(0.3, 0.7) * _blobs((4, *shape), rng.uniform(0.6, 1.2), rng)
    mottle *= np.tensordot(np.r_[0.2, rng.uniform(0.5, 1.5, count - 1)], shares, 1)
    image = np.tensordot(
        np.tensordot(means.T, shares, 1) + mottle, rng.normal(size=(4, bands)), (0, 0)
    )
    return Case(image + rng.normal(0, 0.1, image.shape), odds.argmax(0))


def core(seed: int) -> Case:
    """A round specimen of grains with pores and rare bright grains, in a holder's ring."""
    rng = np.random.default_rng(seed)
    shape, grain = (rng.integers(400, 800),) * 2, rng.uniform(2.5, 7)
    pores, bright = _blobs((2, *shape), grain, rng)
    truth = np.where(bright > rng.uniform(2.1, 2.7), 2, pores > rng.uniform(-1.2, -0.3))
    image = np.take([30, rng.uniform(95, 140), rng.uniform(200, 250)], truth)
    image *= 1 + rng.uniform(0.03, 0.1) * _blobs(shape, grain, rng)
    radius = np.hypot(*(np.indices(shape) / shape[0] - 0.5)) / rng.uniform(0.36, 0.48)
    image[radius > 1] = np.where(
        radius[radius > 1] < rng.uniform(1, 1.25), rng.uniform(15, 80), rng.uniform(0, 25)
    )
    rings = np.sin(rng.uniform(100, 300) * radius + 3 * _blobs(shape, 30, rng))
    image += (radius > 1) * rng.uniform(0, 8) * rings
    image = ndimage.gaussian_filter(image, rng.uniform(0.5, 1.5))
    image *= np.linspace(rng.uniform(0.75, 1), 1, shape[1])
    noise = rng.uniform(3, 11) * _blobs(shape, rng.uniform(0.3, 1), rng)
    image += noise * np.where(radius > 1, rng.uniform(0.2, 1), 1)
    return Case(image, np.where(radius > 1, UNLABELLED, truth))


def small_things(seed: int) -> Case:
    """Thin lines or small discs on a plain ground."""
    rng = np.random.default_rng(seed)
    truth = np.zeros(_shape(rng), np.uint8)
    rows, columns = np.indices(truth.shape)
    for at in rng.random((rng.integers(1, 12), 2)) * truth.shape:
        if seed % 2:
            truth[draw.disk(at, rng.uniform(3, 10), shape=truth.shape)] = 1
        elif truth.mean() < 0.01:
            truth[np.abs(columns - at[1] - 40 * np.sin(rows / 50 + at[0])) < rng.uniform(1, 3)] = 1
    return _painted(truth, rng, blur=0)


def drawing(seed: int) -> Case:
    """Overlapping shapes of exact colours, a third of them with smoothed edges."""
    rng = np.random.default_rng(seed)
    truth = np.zeros(_shape(rng), np.uint8)
    for label in range(1, rng.integers(2, 10)):
        corners = rng.random(2) + rng.uniform(0.05, 0.4) * rng.normal(size=(rng.integers(3, 5), 2))
        truth[draw.polygon(*(corners * truth.shape).T, truth.shape)] = label
    return _painted(truth, rng, blur=0.5 * (seed % 3 == 0), noise=0)


def noise(seed: int) -> Case:
    """White noise, which is one class."""
    rng = np.random.default_rng(seed)
    shape = (*(2 ** rng.uniform(4 + 3 * (seed % 3 > 0), 9, 2)).astype(int), rng.choice([1, 3, 6]))
    draws = rng.random, rng.standard_normal, rng.standard_exponential, lambda n: rng.poisson(3, n)
    return Case(draws[seed % 4](shape), np.zeros(shape[:2], np.uint8))


def blank(seed: int) -> Case:
    """One noisy colour under a ramp of light or a vignette, which is one class."""
    rng = np.random.default_rng(seed)
    shape = _shape(rng)
    rows, columns = np.indices(shape) / np.array(shape)[:, None, None]
    shade = columns if seed % 2 else 2 * (np.square(rows - 0.5) + np.square(columns - 0.5))
    image = (1 - rng.uniform(0.03, 0.3) * shade)[..., None] * rng.uniform(
        80, 220, rng.choice([1, 3])
    )
    return Case(image + rng.normal(0, rng.uniform(1, 10), image.shape), np.zeros(shape, np.uint8))


def faint(seed: int) -> Case:
    """Wide regions that differ in mean or in spread by no more than their noise."""
    rng = np.random.default_rng(seed)
    count, bands = rng.integers(2, 4), rng.choice([1, 1, 3, 8, 20])
    truth = scenes.regions(_shape(rng, 64), count, count * rng.integers(1, 3), seed) - 1
    image = rng.normal(size=(*truth.shape, bands))
    band = image[:, :, rng.integers(bands)]
    band += truth * (rng.uniform(1, 2.5) if seed % 2 else rng.uniform(0.8, 1.5) * band)
    return Case(image, truth)


def speckle(seed: int) -> Case:
    """Wide regions of unlike brightness under multiplied noise, as radar shows them."""
    rng = np.random.default_rng(seed)
    count, looks = rng.integers(2, 5), rng.uniform(1, 6)
    truth = scenes.regions(_shape(rng, 48), count, count * rng.integers(1, 3), seed) - 1
    return Case(rng.uniform(1.8, 5) ** truth * rng.gamma(looks, size=truth.shape), truth)


def mosaic(seed: int) -> Case:
    """Two to eight textures; some under a ramp of light, some with a class of 1% or 2%."""
    rng = np.random.default_rng(seed)
    side, colour = rng.choice([96, 128, 192, 256, 384, 512, 512, 512, 512]), bool(seed % 2)
    count = rng.integers(2, 3 + side // 73)
    *textures, small = rng.choice(scenes.N_TEXTURES, count + 1, replace=False).tolist()
    image, truth = scenes.mosaic((side, side), textures, count * rng.integers(1, 3), colour, seed)
    if side == 512 and seed % 3:
        size, (top, left) = rng.integers(52, 72), rng.integers(440, size=2)
        patch = np.s_[top : top + size, left : left + size]
        image[patch], truth[patch] = scenes.texture(small, (size, size), colour), 0
    image = lit(image, rng)
    if seed % 5 == 0:  # with a hole
        hole = np.hypot(*(np.indices(truth.shape) - rng.integers(side, size=(2, 1, 1)))) < side / 4
        image, truth[hole] = image.astype(np.float32), UNLABELLED
        image[hole] = np.nan
    return Case(image, truth)


def pair(seed: int) -> Case:
    """Two textures, each with room to vary; some unevenly lit."""
    rng = np.random.default_rng(seed)
    textures = rng.choice(scenes.N_TEXTURES, 2, replace=False).tolist()
    image, truth = scenes.mosaic(
        _shape(rng, 300), textures, rng.integers(2, 5), seed % 3 == 0, seed
    )
    return Case(lit(image, rng), truth)


def large_mosaic(seed: int) -> Case:
    """Too large to be fitted whole, and with regions that few patches cross; some unevenly lit."""
    rng = np.random.default_rng(seed)
    side, count = rng.choice([1400, 2000]), rng.integers(2, scenes.N_TEXTURES)
    textures = rng.choice(scenes.N_TEXTURES, count, replace=False).tolist()
    regions = count * rng.integers(1, 4)
    image, truth = scenes.mosaic((side, side), textures, regions, bool(seed % 2), seed)
    return Case(lit(image, rng), truth)


def small_class(seed: int) -> Case:
    """A texture on 1% or 2% of a mosaic. Only every eighth row of the rest is scored."""
    rng, colour = np.random.default_rng(seed), bool(seed % 2)
    *textures, small = rng.choice(scenes.N_TEXTURES, rng.integers(2, 6), replace=False).tolist()
    image, truth = scenes.mosaic((512, 512), textures, colour=colour, rng=seed)
    size, (top, left) = rng.integers(50, 66), rng.integers(440, size=2)
    patch = np.s_[top : top + size, left : left + size]
    truth[np.arange(len(truth)) % 8 > 0] = UNLABELLED
    image[patch], truth[patch] = scenes.texture(small, (size, size), colour), 0
    return Case(image, truth)


def even_textures(case: Case, seed: int) -> list[Case]:
    """The largest square of a mosaic that holds one texture, if it is large."""
    inside = ~ndimage.morphological_gradient(case.truth, 3).astype(bool)
    depth = ndimage.distance_transform_cdt(np.pad(inside, 1))[1:-1, 1:-1]
    (row, column), half = np.unravel_index(depth.argmax(), depth.shape), depth.max() - 1
    square = np.s_[row - half : row + half, column - half : column + half]
    crop = lit(case.image[square], np.random.default_rng(seed))
    return [Case(crop, np.zeros(crop.shape[:2], np.uint8))] if half >= 64 else []


def swatch(seed: int) -> Case:
    """One of the bundled textures."""
    rng = np.random.default_rng(seed)
    image = scenes.texture(seed % scenes.N_TEXTURES, _shape(rng), bool(rng.integers(2)))
    return Case(lit(image, rng), np.zeros(image.shape[:2], np.uint8))


def lit(image: Array, rng: np.random.Generator) -> Array:
    """Half the time, dim an image by up to 25% towards one side."""
    if rng.integers(2):
        return image
    ramp = np.linspace(rng.uniform(0.75, 0.9), 1, image.shape[1])
    return (image * ramp.reshape(-1, *(1,) * (image.ndim - 2))).round().astype(np.uint8)


def _blobs(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> Array:
    """Smooth noise of unit variance over the last two axes."""
    spectrum = np.fft.rfft2(rng.normal(size=shape))
    sizes = (0,) * (len(shape) - 2) + (size, size)
    blobs = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, sizes, shape[-1]), shape[-2:])
    return (blobs - blobs.mean()) / blobs.std()


def _shape(rng: np.random.Generator, least: int = 160) -> tuple[int, int]:
    side = least * (520 / least) ** rng.random()
    return tuple((side * rng.uniform(0.85, 1.2, 2)).astype(int).tolist())


def _painted(
    truth: Array, rng: np.random.Generator, blur: float | None = None, noise: float | None = None
) -> Case:
    """Give each class a colour of a lattice, or one of evenly spread greys."""
    count = int(truth.max()) + 1
    if count > 5 or rng.integers(2):
        lattice = 50 + 75 * np.argwhere(np.ones((3, 4, 3))) * (1, 0.8, 1)
        colours = rng.permutation(lattice)[:count] + rng.uniform(-12, 12, (count, 3))
    else:
        colours = rng.permutation(np.linspace(35, 220, count) + rng.uniform(-8, 8, count))
    blur = rng.choice([0, 0.6, 1.2]) if blur is None else blur
    noise = rng.uniform(2, 14) if noise is None else noise
    image = ndimage.gaussian_filter(colours[truth], blur, axes=(0, 1))
    image = (image + rng.normal(0, noise, image.shape)).round().clip(0, 255).astype(np.uint8)
    return Case(lit(image, rng) if noise and count < 5 else image, truth.astype(np.uint8))

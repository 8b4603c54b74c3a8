"""The usual recipes of public CPU libraries. Each takes an image, a class count and a seed."""

import warnings

import cv2
import numpy as np
from scipy import ndimage
from skimage import color, feature, segmentation
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from benchmarks import recipe
from gpuseg.base.arrays import Array

SUPERPIXEL = 24  # pixels a side: enough of them to fill a histogram
BINS = 16
PATTERN_RADII = (1, 3)  # with the first alone, grey mosaics lose 10 points or more
COMPONENTS, MIXTURE_SAMPLE = 6, 5000
SMALLEST_REGION = 0.01  # of the image, for felzenszwalb


def gabor_k_means(image: Array, n_classes: int, seed: int = 0) -> Array:
    """The recipe of recipe.py, on OpenCV and scikit-learn. It is the fastest texture peer."""
    image = _picture(image)
    lab = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    colours = cv2.split(lab.astype(np.float32))

    def described(plane: Array, weight: float = 1) -> Array:
        blurred = cv2.GaussianBlur(plane, (0, 0), recipe.BLUR)
        return (blurred - blurred.mean()) * (weight / (blurred.std() + 1e-6))

    planes = [described(plane, recipe.COLOUR_WEIGHT) for plane in colours]
    for weights in recipe.gabor_bank():
        even, odd = (cv2.filter2D(colours[0], -1, part) for part in (weights.real, weights.imag))
        planes.append(described(cv2.sqrt(cv2.magnitude(even, odd))))
    return _k_means(cv2.merge(planes), n_classes, seed)


def pixel_mixture(image: Array, n_classes: int, seed: int = 0) -> Array:
    """scikit-learn's Gaussian mixture of blurred colours, with one covariance and blurred votes."""
    rgb = image.dtype == np.uint8 and image.shape[2:] == (3,)
    colours = color.rgb2lab(image).astype(np.float32) if rgb else _components(image, COMPONENTS)
    colours = ndimage.gaussian_filter(colours, 1, axes=(0, 1))
    points = colours.reshape(-1, colours.shape[2])
    points /= np.sqrt(points.var(0, dtype=float).sum()) + 1e-9
    model = GaussianMixture(
        n_classes, covariance_type="tied", reg_covar=2e-3, max_iter=30, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(np.random.default_rng(seed).choice(points, MIXTURE_SAMPLE))
    votes = model.predict_proba(points).reshape(*image.shape[:2], -1)
    return ndimage.gaussian_filter(votes, 1.5, axes=(0, 1)).argmax(2)


def multiscale_k_means(image: Array, n_classes: int, seed: int = 0) -> Array:
    """scikit-image's intensity, edge and Hessian features at 2 to 16 pixels, with k-means."""
    image = _picture(image)
    features = feature.multiscale_basic_features(image, sigma_min=2, channel_axis=_channels(image))
    features -= features.mean((0, 1), np.float64)
    features /= features.std((0, 1), np.float64) + 1e-6
    return _k_means(features, n_classes, seed)


def slic_merging(image: Array, n_classes: int, seed: int = 0) -> Array:
    """SLIC superpixels, merged by Ward's rule on histograms of colour and local binary patterns."""
    image = _picture(image)
    lab = image[:, :, None] if image.ndim == 2 else color.rgb2lab(image)
    count = max(4 * n_classes, lab[:, :, 0].size // SUPERPIXEL**2)
    superpixels = segmentation.slic(
        lab, count, compactness=0.15, sigma=2, convert2lab=False, start_label=0
    )
    lightness = lab[:, :, 0].astype(np.uint8)
    patterns = (feature.local_binary_pattern(lightness, 8, r, "uniform") for r in PATTERN_RADII)
    planes = [*np.moveaxis(lab, 2, 0), *patterns]
    histograms = np.hstack([_histograms(plane, superpixels) for plane in planes])
    touching = np.eye(len(histograms), dtype=bool)
    touching[superpixels[1:], superpixels[:-1]] = True
    touching[superpixels[:, 1:], superpixels[:, :-1]] = True
    ward = AgglomerativeClustering(min(n_classes, len(histograms)), connectivity=touching)
    return ward.fit_predict(np.sqrt(histograms))[superpixels]


def felzenszwalb(image: Array, n_classes: int | None = None, seed: int = 0) -> Array:
    """scikit-image's graph-based regions. It takes no class count, and joins no distant regions."""
    image = _picture(image)
    smallest = int(SMALLEST_REGION * image.shape[0] * image.shape[1])
    return segmentation.felzenszwalb(
        image, scale=200, sigma=1, min_size=smallest, channel_axis=_channels(image)
    )


def _components(image: Array, count: int) -> Array:
    """The first principal components (h, w, n) of the standardised bands, less their outliers."""
    values = image.reshape(image.shape[0] * image.shape[1], -1).astype(np.float32)
    values = values.clip(*np.quantile(values, (0.001, 0.999), axis=0).astype(np.float32))
    found = PCA(min(count, values.shape[1])).fit_transform(values / (values.std(0) + 1e-9))
    return found.reshape(*image.shape[:2], -1)


def _picture(image: Array) -> Array:
    """An 8-bit grey or RGB image as it is, and any other as its first one or three components."""
    if image.dtype == np.uint8 and image.shape[2:] in ((), (3,)):
        return image
    planes = _components(image, 3 if image[0, 0].size >= 3 else 1)
    return (128 + planes * (127 / np.abs(planes).max())).astype(np.uint8).squeeze()


def _channels(image: Array) -> int | None:
    return None if image.ndim == 2 else -1


def _k_means(features: Array, n_classes: int, seed: int) -> Array:
    vectors = features.reshape(-1, features.shape[2])
    k_means = KMeans(n_classes, n_init=recipe.STARTS, random_state=seed)
    k_means.fit(vectors[recipe.sample(len(vectors), seed)])
    return k_means.predict(vectors).reshape(features.shape[:2])


def _histograms(plane: Array, superpixels: Array) -> Array:
    bins = np.digitize(plane, np.linspace(plane.min(), plane.max(), BINS + 1)[1:-1])
    cells = (superpixels * BINS + bins).ravel()
    counts = np.bincount(cells, minlength=(superpixels.max() + 1) * BINS).reshape(-1, BINS)
    return counts / counts.sum(1, keepdims=True)

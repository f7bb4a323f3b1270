"""Mean shift and the untrained methods that it is compared with. Each takes a BGR image and returns labels."""

from collections.abc import Callable

import cv2
import numpy as np
from skimage import measure, morphology, segmentation
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.image import grid_to_graph

import mstrack
from mstrack.core.arrays import Array


def _to_blurred_gray(image: Array) -> Array:
    return cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (0, 0), 2)


def _to_blurred_lab(image: Array) -> Array:
    return cv2.cvtColor(cv2.GaussianBlur(image, (0, 0), 2).astype(np.float32) / 255, cv2.COLOR_BGR2Lab)


def _label_components(classes: Array) -> Array:
    return measure.label(classes, background=-1, connectivity=1)


def segment_otsu(image: Array) -> Array:
    return _label_components(cv2.threshold(_to_blurred_gray(image), 0, 1, cv2.THRESH_OTSU)[1])


def segment_canny(image: Array) -> Array:
    closed = cv2.dilate(cv2.Canny(_to_blurred_gray(image), 20, 50), np.ones((5, 5), np.uint8))
    return segmentation.expand_labels(measure.label(closed == 0, connectivity=1), max(image.shape))


def segment_k_means(image: Array) -> Array:
    cv2.setRNGSeed(0)
    _, classes, _ = cv2.kmeans(_to_blurred_lab(image).reshape(-1, 3), 4, None, (3, 20, 0.5), 1, cv2.KMEANS_PP_CENTERS)
    return _label_components(classes.reshape(image.shape[:2]))


def segment_ward(image: Array) -> Array:
    subsampled = _to_blurred_lab(image)[::4, ::4]
    ward = AgglomerativeClustering(10, connectivity=grid_to_graph(*subsampled.shape[:2]))
    classes = ward.fit_predict(subsampled.reshape(-1, 3)).reshape(subsampled.shape[:2]).astype(np.uint8)
    return cv2.resize(classes, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def segment_watershed(image: Array) -> Array:
    gradient = np.linalg.norm(
        cv2.morphologyEx(_to_blurred_lab(image), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), axis=2
    )
    return segmentation.watershed(gradient, measure.label(morphology.h_minima(gradient, 4)))


SEGMENTERS: dict[str, Callable[[Array], Array]] = {
    "mstrack": lambda image: mstrack.segment(image, threads=1).labels,
    "mstrack, merge=0, M=1000": lambda image: mstrack.segment(image, min_size=1000, merge=0, threads=1).labels,
    "Felzenszwalb": lambda image: segmentation.felzenszwalb(image, scale=300, sigma=0.8, min_size=1000),
    "SLIC": lambda image: segmentation.slic(image[..., ::-1], 15),
    "watershed": segment_watershed,
    "hierarchical (Ward)": segment_ward,
    "k-means": segment_k_means,
    "edges (Canny)": segment_canny,
    "threshold (Otsu)": segment_otsu,
}

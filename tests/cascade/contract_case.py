from skcascade import SharedCascadeDetector
from skcascade.datasets import make_digit_scenes

MIN_SCORE = 0.7


def make_detector(folder):
    return SharedCascadeDetector(max_stages=3, n_negatives=1000, random_state=0)


def make_scenes(seed):
    return make_digit_scenes(12, digits=(0, 4), size=(160, 120), random_state=seed)

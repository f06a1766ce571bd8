"""The paper's way of choosing cases and episodes, from their embeddings."""

from collections.abc import Sequence

Vectors = Sequence[Sequence[float]]


def central(vectors: Vectors, count: int, seed: int) -> list[int]:
    """Return the position of the vector nearest each k-means centroid."""
    import numpy as np
    from sklearn.cluster import KMeans

    points = np.array(vectors)
    if count >= len(np.unique(points, axis=0)):
        return list(range(len(points)))[:count]
    chosen: list[int] = []
    for distances in KMeans(count, n_init=3, random_state=seed % 2**32).fit_transform(points).T:
        chosen.append(next(int(index) for index in np.argsort(distances, kind="stable") if index not in chosen))
    return chosen


def covering(candidates: Vectors, targets: Vectors, count: int) -> list[int]:
    """Return the positions of the candidates that leave each target closest to one (greedy facility location)."""
    import numpy as np

    similarity = np.array(candidates) @ np.array(targets).T
    reached, chosen = np.full(len(targets), -1.0), list[int]()
    for _ in range(min(count, len(candidates))):
        gains = np.maximum(similarity - reached, 0).sum(axis=1) + 1e-9 * similarity.mean(axis=1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        reached = np.maximum(reached, similarity[chosen[-1]])
    return chosen

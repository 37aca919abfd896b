"""The four tasks that GradBench takes from ADBench, under GradBench's names.

They follow those suites' specifications, but their inputs are synthetic. The sources are
github.com/gradbench/gradbench and github.com/microsoft/ADBench.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from everyday.libraries import Library
from everyday.workload import Builder, Workload
from models import Floats


def gmm(lib: Library, rng: Generator) -> Workload:
    """The log posterior of 25 Gaussians on 1,000 points in 20 dimensions, less its constants."""
    xp = lib.xp
    points, components, dimensions = 1000, 25, 20
    wishart_m, wishart_gamma = 0, 1.0
    columns, rows = np.triu_indices(dimensions, 1)  # Below the diagonal, a column at a time.

    def log_posterior(params: Any, x: Any) -> Any:
        logits, means, log_diagonals, below = params
        roots = xp.zeros((components, dimensions, dimensions)).at[:, rows, columns].set(below)
        roots = roots + xp.exp(log_diagonals)[:, :, None] * xp.eye(dimensions)
        whitened = xp.einsum("kij,knj->kni", roots, x[None] - means[:, None])
        log_peaks = logits + xp.sum(log_diagonals, axis=1)
        scores = log_peaks[:, None] - 0.5 * xp.sum(whitened**2, axis=2)
        log_likelihood = xp.sum(lib.logsumexp(scores, axis=0)) - points * lib.logsumexp(logits)
        penalty = 0.5 * wishart_gamma**2 * xp.sum(roots**2)
        return log_likelihood - penalty + wishart_m * xp.sum(log_diagonals)

    params = (
        rng.normal(size=components),
        rng.uniform(size=(components, dimensions)),
        rng.normal(size=(components, dimensions)),
        rng.normal(size=(components, len(rows))),
    )
    return Workload(lib.grad(log_posterior), params, rng.normal(size=(points, dimensions)))


def bundle_adjustment(lib: Library, rng: Generator) -> Workload:
    """The nonzero blocks of the Jacobian of 31,843 sightings of 7,776 points by 49 cameras."""
    xp = lib.xp
    camera_count, point_count, sightings = 49, 7776, 31_843

    def rotate(axis: Any, v: Any) -> Any:
        """Rodrigues' formula. The angle is the length of `axis`."""
        square = xp.sum(axis**2)
        angle = xp.sqrt(xp.where(square == 0, 1.0, square))
        unit, cos = axis / angle, xp.cos(angle)
        turned = v * cos + xp.cross(unit, v) * xp.sin(angle) + unit * xp.dot(unit, v) * (1 - cos)
        return xp.where(square == 0, v + xp.cross(axis, v), turned)

    def residual(camera: Any, point: Any, weight: Any, feature: Any) -> Any:
        # A camera is a rotation (3), a place (3), a focal length, a centre (2) and distortions (2).
        seen = rotate(camera[:3], point - camera[3:6])
        projected = seen[:2] / seen[2]
        square = xp.sum(projected**2)
        distorted = projected * (1 + camera[9] * square + camera[10] * square**2)
        return weight * (distorted * camera[6] + camera[7:9] - feature)

    def blocks(cameras: Any, points: Any, weights: Any, features: Any, pairs: Any) -> Any:
        which_camera, which_point = pairs
        of_residuals = lib.vmap(lib.jacrev(residual, argnums=(0, 1, 2)))
        of_penalties = lib.vmap(lib.grad(lambda weight: 1 - weight**2))
        gathered = cameras[which_camera], points[which_point]
        return of_residuals(*gathered, weights, features), of_penalties(weights)

    draw = lambda *shape: rng.uniform(0.1, 0.5, size=shape)
    cameras, points = draw(camera_count, 11), draw(point_count, 3) + np.array([0, 0, 5])
    pairs = np.arange(sightings) % camera_count, np.arange(sightings) % point_count
    return Workload(blocks, cameras, points, draw(sightings), draw(sightings, 2), pairs)


# Each bone's parent: a wrist, five fingers of four bones, and a forearm.
_PARENTS = [-1] + [4 * finger + j if j else 0 for finger in range(5) for j in range(4)] + [0]
_POSE_SIZE = 26  # The hand's rotation (3) and place (3), then four angles for each finger.


def _joint_angles() -> tuple[Floats, Floats]:
    """Matrices that take a pose to each bone's bend, and to its sideways spread."""
    bend, spread = np.zeros((2, len(_PARENTS), _POSE_SIZE))
    for finger in range(5):
        bone, angle = 2 + 4 * finger, 6 + 4 * finger
        bend[[bone, bone + 1, bone + 2], [angle, angle + 2, angle + 3]] = 1
        spread[bone, angle + 1] = 1
    return bend, spread


def _rotations(xp: Any, angles: Any, i: int, j: int) -> Any:
    """For each angle, the 4 by 4 matrix that turns axis `i` towards axis `j`."""
    plane, swap = np.zeros((2, 4, 4))
    plane[[i, j], [i, j]] = 1
    swap[[j, i], [i, j]] = 1, -1
    angles = angles[:, None, None]
    return np.eye(4) - plane + xp.cos(angles) * plane + xp.sin(angles) * swap


def hand_tracking(lib: Library, rng: Generator) -> Workload:
    """The Jacobian of 1,000 points' offsets from a skinned hand, in its pose and their places."""
    xp = lib.xp
    point_count, vertices, bones = 1000, 544, len(_PARENTS)
    bend, spread = _joint_angles()

    def mesh(pose: Any, rest: Any, unpose: Any, skin: Any, weights: Any) -> Any:
        relative = rest @ _rotations(xp, spread @ pose, 0, 1) @ _rotations(xp, bend @ pose, 1, 2)
        absolute: list[Any] = []
        for bone, parent in enumerate(_PARENTS):
            absolute.append(relative[bone] if parent < 0 else absolute[parent] @ relative[bone])
        moves = (xp.stack(absolute) @ unpose)[:, :3]
        posed = xp.einsum("vb,bij,vj->vi", weights, moves, skin)
        angle = xp.sqrt(xp.sum(pose[:3] ** 2))
        unit, cos = pose[:3] / angle, xp.cos(angle)
        along = (posed @ unit)[:, None] * unit
        return posed * cos + xp.cross(unit, posed) * xp.sin(angle) + along * (1 - cos) + pose[3:6]

    def jacobian(pose: Any, places: Any, hand: Any, corners: Any, points: Any) -> Any:
        def offsets(pose: Any, places: Any) -> Any:
            # A place is two barycentric coordinates on the triangle that `corners` names.
            shares = xp.concatenate([places, 1 - xp.sum(places, axis=1, keepdims=True)], axis=1)
            return points - xp.sum(shares[:, :, None] * mesh(pose, *hand)[corners], axis=1)

        def in_places(direction: Any) -> Any:
            # An offset depends on its own place alone, so one tangent can move them all.
            places_dot = xp.broadcast_to(direction, places.shape)
            return lib.jvp(lambda moved: offsets(pose, moved), (places,), (places_dot,))[1]

        return lib.vmap(in_places)(xp.eye(2)), lib.jacfwd(offsets)(pose, places)

    def affine_maps() -> Floats:
        matrices = np.tile(np.eye(4), (bones, 1, 1))
        matrices[:, :3] += 0.1 * rng.normal(size=(bones, 3, 4))
        return matrices

    skin = np.column_stack([rng.normal(size=(vertices, 3)), np.ones(vertices)])
    hand = affine_maps(), affine_maps(), skin, rng.dirichlet(np.ones(bones), vertices)
    corners, points = rng.integers(0, vertices, (point_count, 3)), rng.normal(size=(point_count, 3))
    pose, places = 0.5 * rng.normal(size=_POSE_SIZE), 0.5 * rng.random((point_count, 2))
    return Workload(jacobian, pose, places, hand, corners, points)


def lstm(lib: Library, rng: Generator) -> Workload:
    """Two layers of LSTM cells with diagonal weights, predicting 1,024 characters of 14 bits."""
    xp = lib.xp
    layers, length, width = 2, 1024, 14

    def cell(w: Any, b: Any, x: Any, hidden: Any, memory: Any) -> tuple[Any, Any]:
        forget = lib.sigmoid(x * w[0] + b[0])
        admit = lib.sigmoid(hidden * w[1] + b[1])
        emit = lib.sigmoid(x * w[2] + b[2])
        memory = memory * forget + admit * xp.tanh(hidden * w[3] + b[3])
        return emit * xp.tanh(memory), memory

    def loss(params: Any, initial: Any, text: Any) -> Any:
        cells, (input_scale, output_scale, output_shift) = params

        def step(states: Any, characters: Any) -> tuple[Any, Any]:
            current, following = characters
            x, updated = current * input_scale, []
            for layer, state in enumerate(states):
                x, memory = cell(cells[layer, 0], cells[layer, 1], x, *state)
                updated.append((x, memory))
            y = x * output_scale + output_shift
            return updated, xp.sum(following * (y - xp.log(xp.sum(xp.exp(y)) + 2)))

        states = [(initial[layer, 0], initial[layer, 1]) for layer in range(layers)]
        _, scores = lib.control.scan(step, states, (text[:-1], text[1:]))
        return -xp.sum(scores) / ((length - 1) * width)

    params = rng.random((layers, 2, 4, width)), tuple(rng.random((3, width)))
    text = rng.integers(0, 2, (length, width)).astype(float)
    return Workload(lib.grad(loss), params, rng.random((layers, 2, width)), text)


WORKLOADS: dict[str, Builder] = {
    "gmm": gmm,
    "ba": bundle_adjustment,
    "ht": hand_tracking,
    "lstm": lstm,
}

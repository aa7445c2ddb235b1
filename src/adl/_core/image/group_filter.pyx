"""Shrinking groups of similar patches: a Haar transform across a group, an analysis
dictionary within each row. Group sizes are powers of two, and atom 0 is constant.

A dictionary may come in two halves, of atoms that a half turn keeps and that it negates. They act
on a folded patch, the sums and then the differences of opposite pixels, at half the cost.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from adl._core.image.shrinkage cimport Regression, Rule, shrink_codes
from adl._core.image.stack_algebra cimport (
    BLOCK_COLUMNS, BLOCK_ROWS, Matrix, multiply, part_of, round_up,
)
from adl._core.image.stacks cimport (
    Patch, fold_rows, haar, list_pixels, move_patch, patch_in, read_patches,
)
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport axpy, dot
from adl._core.simd.vector cimport broadcast, lanes, load, store

import numpy as np

cdef struct Filter:
    Patch patch
    Py_ssize_t size  # patches in a group
    Py_ssize_t n_parts, n_inputs, n_atoms  # the last two in a part
    Matrix analysis  # (parts * inputs, atoms): one class's, over each atom's deviation
    Matrix synthesis  # (parts * atoms, inputs): its inverse
    Matrix rows  # (size, pixels)
    Matrix codes, pilot, lead  # (size, parts * atoms)
    float* taper  # like a row
    Regression regression


cdef void carve_matrix(
    Arena* arena, Matrix* matrix, Py_ssize_t rows, Py_ssize_t n_parts, Py_ssize_t columns
) noexcept:
    """Parts of so many columns lie side by side. A product may run over the end of each."""
    matrix.width = round_up(n_parts * columns, BLOCK_COLUMNS)
    matrix.ld = round_up((n_parts - 1) * columns + round_up(columns, BLOCK_COLUMNS), BLOCK_COLUMNS)
    carve(arena, &matrix.values, round_up(rows, BLOCK_ROWS) * matrix.ld)


cdef void lay_out(Filter* f, Arena* arena) noexcept:
    carve(arena, &f.patch.pixels, f.patch.n_pixels)
    carve_matrix(arena, &f.analysis, f.n_parts * f.n_inputs, 1, f.n_atoms)
    carve_matrix(arena, &f.synthesis, f.n_parts * f.n_atoms, 1, f.n_inputs)
    carve_matrix(arena, &f.rows, f.size, f.n_parts, f.n_inputs)
    carve_matrix(arena, &f.codes, f.size, f.n_parts, f.n_atoms)
    carve_matrix(arena, &f.pilot, f.size, f.n_parts, f.n_atoms)
    carve_matrix(arena, &f.lead, f.size, f.n_parts, f.n_atoms)
    carve_matrix(arena, &f.regression.change, f.size, f.n_parts, f.n_atoms)
    carve_matrix(arena, &f.regression.gram, f.size, 1, f.size)
    carve(arena, &f.taper, f.rows.width)
    carve(arena, &f.regression.places, f.regression.gram.ld)
    carve(arena, &f.regression.pivots, f.regression.gram.ld)


cdef void take_atoms(
    Filter* f, const float* analysis, const float* synthesis, const float* deviations
) noexcept nogil:
    """Copy in one class's dictionary, so scaled that every code has the same noise."""
    cdef Py_ssize_t part, i, j
    for part in range(f.n_parts):
        for i in range(part * f.n_inputs, (part + 1) * f.n_inputs):
            for j in range(f.n_atoms):
                f.analysis.values[i * f.analysis.ld + j] = (
                    analysis[i * f.n_atoms + j] / deviations[part * f.n_atoms + j]
                )
    for j in range(f.n_parts * f.n_atoms):
        for i in range(f.n_inputs):
            f.synthesis.values[j * f.synthesis.ld + i] = (
                synthesis[j * f.n_inputs + i] * deviations[j]
            )


cdef void analyse(Filter* f, const float* box, const int* corners, Matrix codes) noexcept nogil:
    cdef Py_ssize_t part
    read_patches(box, &f.patch, corners, f.size, f.rows.values, f.rows.ld)
    if f.n_parts == 2:
        fold_rows(f.rows.values, f.size, f.rows.ld, f.patch.n_pixels)
    for part in range(f.n_parts):  # the second overwrites the padding of the first
        multiply(part_of(f.rows, 0, part * f.n_inputs), part_of(f.analysis, part * f.n_inputs, 0),
                 f.size, f.n_inputs, part_of(codes, 0, part * f.n_atoms))
    haar(codes, f.size, False)


cdef void synthesise(Filter* f) noexcept nogil:
    """Undo `analyse`, from f.codes to f.rows."""
    cdef Py_ssize_t part
    haar(f.codes, f.size, True)
    for part in range(f.n_parts):
        multiply(part_of(f.codes, 0, part * f.n_atoms), part_of(f.synthesis, part * f.n_atoms, 0),
                 f.size, f.n_atoms, part_of(f.rows, 0, part * f.n_inputs))
    if f.n_parts == 2:
        fold_rows(f.rows.values, f.size, f.rows.ld, f.patch.n_pixels)


cdef void add_patches(
    Filter* f, const int* corners, float weight,
    float* sums, float* weights,  # in and out, over the box; a patch's weight goes to its corner
) noexcept nogil:
    cdef Py_ssize_t i, j, n = lanes(sums), n_vectors = f.rows.width // n
    cdef float* row
    for i in range(f.size):
        row = f.rows.values + i * f.rows.ld
        for j in range(n_vectors):
            store(row + j * n, load(row + j * n) * load(f.taper + j * n) * broadcast(weight))
    for i in range(f.size):
        move_patch(sums + corners[i], &f.patch, f.rows.values + i * f.rows.ld, True)
        weights[corners[i]] += weight


cdef float mean_level(Filter* f, const float* levels, const int* corners) noexcept nogil:
    """The root mean square of the levels at the patches' centres."""
    cdef Py_ssize_t i, centre = 0
    cdef float total = 0
    for i in range(3):
        centre += f.patch.sides[i] // 2 * f.patch.steps[i]
    for i in range(f.size):
        total += levels[corners[i] + centre] * levels[corners[i] + centre]
    return sqrt(total / f.size)


cdef float share_of_lead(Filter* f, float ridge) noexcept nogil:
    """The multiple of the lead's codes that is nearest to the codes, their means aside."""
    cdef Py_ssize_t n = f.size * f.codes.ld
    f.lead.values[0] = 0
    return dot(f.lead.values, f.codes.values, n) / (dot(f.lead.values, f.lead.values, n) + ridge)


cdef void spread_weights(
    float* weights,  # in: each patch's, at its corner; out: each pixel's
    float* spare, Py_ssize_t n, const Patch* patch, const float[:, :, ::1] window,
) noexcept nogil:
    """Convolve with the window, an outer product of three. The result ends up in `spare`."""
    cdef Py_ssize_t axis, i, shift
    cdef float tap
    for axis in range(3):
        memset(spare, 0, n * sizeof(float))
        for i in range(patch.sides[axis]):
            shift = i * patch.steps[axis]
            tap = window[i * (axis == 0), i * (axis == 1), i * (axis == 2)]
            axpy[float](tap / window[0, 0, 0] if axis else tap, weights, spare + shift, n - shift)
        weights, spare = spare, weights


def shrink(
    const float[:, :, ::1] box, const float[:, :, ::1] pilot, const float[:, :, ::1] lead,
    const float[:, :, ::1] levels, const int[:, ::1] corners, const unsigned char[::1] labels,
    const float[:, :, :, ::1] analysis, const float[:, :, :, ::1] synthesis,
    const float[:, :, ::1] deviations, const float[:, :, ::1] window, float sigma, Rule rule,
):
    """Return the weighted sums of the shrunken patches, and of their weights: (2, *box.shape).

    Group g uses analysis[labels[g]], of shape (1 or 2 parts, pixels a part, atoms a part), and
    synthesis[labels[g]], with the last two swapped. An atom's noise is `sigma`, times its entry in
    `deviations` (classes, parts, atoms a part), times `levels` around the group, unless None.
    """
    cdef Filter f
    f.patch, f.size = patch_in(box, np.shape(window)), corners.shape[1]
    f.n_parts, f.n_inputs, f.n_atoms = analysis.shape[1], analysis.shape[2], analysis.shape[3]
    cdef Arena arena = measuring()
    lay_out(&f, &arena)
    room = allocate(&arena)
    np.asarray(room).fill(0)
    lay_out(&f, &arena)
    list_pixels(&f.patch)
    memcpy(f.taper, &window[0, 0, 0], f.patch.n_pixels * sizeof(float))

    cdef float[:, :, :, ::1] totals = np.zeros((3, *np.shape(box)), np.float32)
    cdef float* sums = &totals[0, 0, 0, 0]
    cdef float* weights = &totals[2, 0, 0, 0]
    cdef const Py_ssize_t[::1] order = np.argsort(labels, kind="stable")
    cdef const int* group
    cdef Py_ssize_t g, i, label = -1, n_codes = f.size * f.codes.ld
    cdef float local, kept, weight, share = 0
    with nogil:
        for i in range(f.regression.gram.ld):
            f.regression.places[i] = i
        for g in range(order.shape[0]):
            if label != labels[order[g]]:
                label = labels[order[g]]
                take_atoms(&f, &analysis[label, 0, 0, 0], &synthesis[label, 0, 0, 0],
                           &deviations[label, 0, 0])
            group = &corners[order[g], 0]
            local = 1 if levels is None else mean_level(&f, &levels[0, 0, 0], group)
            analyse(&f, &box[0, 0, 0], group, f.codes)
            if pilot is not None:
                analyse(&f, &pilot[0, 0, 0], group, f.pilot)
            if lead is not None:
                analyse(&f, &lead[0, 0, 0], group, f.lead)
                share = share_of_lead(&f, rule.lead_ridge * (sigma * local) ** 2)
                axpy(-share, f.lead.values, f.codes.values, n_codes)
                if pilot is not None:
                    axpy(-share, f.lead.values, f.pilot.values, n_codes)
            kept = shrink_codes(f.codes, f.codes if pilot is None else f.pilot, f.size,
                                f.n_parts * f.n_atoms, sigma * local, rule, &f.regression)
            if lead is not None:
                axpy(share, f.lead.values, f.codes.values, n_codes)
            synthesise(&f)
            weight = 1 / (kept * local * local) if rule.favour_sparse else 1
            add_patches(&f, group, weight, sums, weights)
        spread_weights(weights, &totals[1, 0, 0, 0], box.shape[0] * f.patch.steps[0], &f.patch,
                       window)
    return totals.base[:2]


def read(const float[:, :, ::1] box, const int[:, ::1] corners, tuple sides):
    """Each group's patches, Haar transformed, folded and less their means: (groups, size, n)."""
    cdef Patch patch = patch_in(box, sides)
    cdef Py_ssize_t g, i, size = corners.shape[1], half = patch.n_pixels // 2
    cdef Py_ssize_t ld = round_up(patch.n_pixels, BLOCK_COLUMNS)
    cdef int[::1] pixels = np.empty(patch.n_pixels, np.intc)
    cdef float[::1] ones = np.ones(half, np.float32)
    cdef float[:, :, ::1] rows = np.zeros((corners.shape[0], size, ld), np.float32)
    patch.pixels = &pixels[0]
    with nogil:
        list_pixels(&patch)
        for g in range(corners.shape[0]):
            read_patches(&box[0, 0, 0], &patch, &corners[g, 0], size, &rows[g, 0, 0], ld)
            haar(Matrix(&rows[g, 0, 0], ld, ld), size, False)
            fold_rows(&rows[g, 0, 0], size, ld, patch.n_pixels)
            for i in range(size):
                axpy[float](-dot(&rows[g, i, 0], &ones[0], half) / half, &ones[0], &rows[g, i, 0],
                            half)
    return rows.base[..., : patch.n_pixels]


def classify(
    const float[:, :, ::1] box, const int[:, ::1] corners, tuple sides,
    const float[:, ::1] normals,
):
    """Label each group by the one of `normals` (classes, 3) along which its mean patch varies most.

    Gradients are taken in the cells of two pixels a side.
    """
    cdef Patch patch = patch_in(box, sides)
    cdef Py_ssize_t g, i, j, a, b, shift, n = patch.n_pixels
    cdef Py_ssize_t steps[3]  # within a patch; zero along an axis of one pixel
    steps[0] = patch.sides[1] * patch.sides[2] * (patch.sides[0] > 1)
    steps[1], steps[2] = patch.sides[2] * (patch.sides[1] > 1), patch.sides[2] > 1
    cdef Py_ssize_t n_cells = n - steps[0] - steps[1] - steps[2]
    cdef float[::1] inside = np.zeros(n, np.float32)
    inside.base.reshape(sides)[tuple([slice(max(side - 1, 1)) for side in sides])] = 1
    cdef int[::1] pixels = np.empty(n, np.intc)
    cdef float[:, ::1] rows = np.empty((corners.shape[1], n), np.float32)
    cdef float[:, ::1] slopes = np.empty((3, n), np.float32)
    cdef unsigned char[::1] labels = np.zeros(corners.shape[0], np.uint8)
    cdef float tensor[3][3]
    cdef float* total = &rows[0, 0]
    cdef float* slope
    cdef float energy, most
    patch.pixels = &pixels[0]
    with nogil:
        list_pixels(&patch)
        for g in range(corners.shape[0]):
            read_patches(&box[0, 0, 0], &patch, &corners[g, 0], corners.shape[1], total, n)
            for i in range(1, corners.shape[1]):
                axpy[float](1, &rows[i, 0], total, n)
            for a in range(3):
                slope = &slopes[a, 0]
                memset(slope, 0, n * sizeof(float))
                for i in range(4 if steps[a] else 0):  # the cell's edges along the axis
                    shift = (i & 1) * steps[(a + 1) % 3] + (i >> 1) * steps[(a + 2) % 3]
                    for j in range(n_cells):
                        slope[j] += inside[j] * (total[j + shift + steps[a]] - total[j + shift])
                for b in range(a + 1):
                    tensor[a][b] = tensor[b][a] = dot(slope, &slopes[b, 0], n)
            most = 0
            for i in range(normals.shape[0]):
                energy = 0
                for a in range(3):
                    for b in range(3):
                        energy += normals[i, a] * normals[i, b] * tensor[a][b]
                if energy > most:
                    most, labels[g] = energy, i
    return labels.base


def average(float[:, ::1] totals, const float[::1] plane, float[::1] out):
    """out = sums / weights, or the plane where there is no weight. Clears the totals."""
    cdef Py_ssize_t i
    cdef float* sums = &totals[0, 0]
    cdef float* weights = &totals[1, 0]
    cdef float kept
    with nogil:
        for i in range(plane.shape[0]):
            kept = plane[i]
            sums[i] = sums[i] / weights[i] if weights[i] > 0 else kept
        for i in range(plane.shape[0]):
            out[i] = sums[i]
        memset(sums, 0, 2 * plane.shape[0] * sizeof(float))

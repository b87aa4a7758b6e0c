"""Trap cases: plain NumPy functions of one argument, each with its true gradient.

Compare with rtol 1e-6, atol 1e-12. Pass a copy of `at`: some cases write to their argument.
Many cases make NumPy warn about a value that is then discarded; that is part of the trap.
"""

import copy
import math
import struct

import numpy as np
import scipy.linalg
import scipy.special

CASES = []


def case(at, want, kind, may_refuse=False):
    def register(fn):
        CASES.append((fn.__name__, fn, at, want, kind, may_refuse))
        return fn

    return register


@case(at=np.array([0.0, 4.0]), want=[0.0, 0.25], kind="masked")
def sqrt_masked_by_where(x):
    """The infinite slope of the branch not taken meets a zero and becomes NaN."""
    return np.sum(np.where(x > 0, np.sqrt(x), 0.0))


@case(at=np.array([900.0, 0.0]), want=[1.0, 0.5], kind="masked")
def other_branch_overflows(x):
    """A guarded softplus still sends inf back from the exponential it discarded."""
    return np.sum(np.where(x > 35.0, x, np.log1p(np.exp(x))))


@case(at=2.0, want=-4.0, kind="masked")
def missing_data_dropped_after_squaring(x):
    """Residuals of missing data are dropped, but their NaN reaches the shared parameter."""
    seen = np.array([1.0, np.nan, 7.0])
    squares = (x * np.array([1.0, 2.0, 3.0]) - seen) ** 2
    return np.sum(squares[~np.isnan(seen)])


@case(at=np.array([1.0, 2.0, 3.0]), want=[2.0, 0.0, -1.0], kind="masked")
def nansum_skips_missing_weight(x):
    """nansum ignores an entry whose NaN factor then multiplies a zero cotangent."""
    return np.nansum(x * np.array([2.0, np.nan, -1.0]))


@case(at=np.array([[0.0, 0.0], [3.0, 4.0]]), want=[[0.024, 0.032], [-0.024, -0.032]], kind="masked")
def self_distance_overwritten(x):
    """The zero self-distances are overwritten, but the root taken of them still leaks NaN."""
    r = np.sqrt(np.sum((x[:, None, :] - x[None, :, :]) ** 2, axis=-1))
    np.fill_diagonal(r, np.inf)
    return 0.5 * np.sum(1.0 / r)


@case(at=np.array([1.0, 1.0, 3.0]), want=[0.0, 0.5, 0.0], kind="masked")
def min_discards_infinite_ratio(x):
    """A time-step limiter divides by a zero speed; the losing entry returns 0/0."""
    return np.min(x / np.array([0.0, 2.0, 1.0]))


@case(at=np.array([3.0, 5.0]), want=[0.0, 0.25], kind="masked")
def ufunc_where_skips_division(x):
    """A ufunc's where= mask is ignored going backwards, so the skipped division happens."""
    count = np.array([0.0, 4.0])
    return np.sum(np.divide(x, count, out=np.zeros(2), where=count > 0))


@case(at=np.array([-800.0, 0.0]), want=[0.0, 0.25], kind="overflow")
def handwritten_sigmoid_far_left(x):
    """The value is a clean zero, but the overflowed exponential turns the slope into NaN."""
    return np.sum(1.0 / (1.0 + np.exp(-x)))


@case(at=-45.0, want=1e20 * math.exp(-45.0), kind="overflow")
def expm1_tail(x):
    """Adding one back to the output loses the whole slope."""
    return 1e20 * np.expm1(x)


@case(at=np.array([3.0, 2.0]), want=[0.5, -0.75], kind="overflow")
def ratio_of_tiny_values(x):
    """Squaring the denominator underflows."""
    y = 1e-190 * x
    return y[0] / y[1]


@case(at=np.array([5.0, 4.0]), want=[0.25, -0.3125], kind="overflow")
def ratio_of_huge_values(x):
    """Squaring the denominator overflows and its share of the gradient vanishes."""
    y = 1e190 * x
    return y[0] / y[1]


@case(at=np.array([3.0, 4.0]), want=[0.16, -0.12], kind="overflow")
def arctan2_of_tiny_legs(x):
    """The sum of squares under the rule underflows to zero."""
    return np.arctan2(1e-180 * x[0], 1e-180 * x[1])


@case(at=np.array([3e17, 3e17]), want=[0.5, 0.5], kind="overflow")
def logaddexp_of_huge_equal_values(x):
    """Weights taken as exp(input - output) both round to one."""
    return np.logaddexp(x[0], x[1])


@case(at=2e-9, want=-2.0 * math.pi**2 / 3.0, kind="overflow")
def sinc_just_off_zero(x):
    """The quotient rule cancels every digit close to the origin."""
    return 1e9 * np.sinc(x)


@case(at=np.array([8e-200, 15e-200]), want=[8.0 / 17.0, 15.0 / 17.0], kind="overflow", may_refuse=True)
def norm_underflows_to_zero(x):
    """NumPy's own norm underflows here, so a rule for the origin fires where it must not."""
    return np.linalg.norm(x)


@case(at=0.0, want=-3.0, kind="edge_point")
def polynomial_loop_at_zero(x):
    """The constant term x**0 is differentiated as zero times a pole."""
    return sum(c * x**k for k, c in enumerate([2.0, -3.0, 5.0]))


@case(at=1.5, want=8.0 * math.log(4.0), kind="edge_point")
def fitted_exponent_with_zero_base(x):
    """A zero in the data puts log(0) into the slope for the exponent."""
    return np.sum(np.array([0.0, 1.0, 4.0]) ** x)


@case(at=np.array([[2.0, 0.0, 5.0], [0.0, 3.0, 0.0]]), want=[[0.0, 10.0, 0.0], [0.0, 0.0, 0.0]], kind="edge_point")
def prod_rows_with_zeros(x):
    """Product over factor fails with one zero in a row, and its patch fails with two."""
    return np.sum(np.prod(x, axis=1))


@case(at=np.array([3.0, 0.0, 2.0, 0.0]), want=[1.0, 9.0, 0.0, 0.0], kind="edge_point")
def cumprod_with_zeros(x):
    """The division in the usual rule gives NaN, or a wrong zero once NaN is scrubbed."""
    return np.sum(np.cumprod(x))


@case(at=0.0, want=1.0, kind="edge_point", may_refuse=True)
def cube_of_cube_root(x):
    """The identity in disguise: declaring 0*inf to be zero gives a silent wrong answer."""
    return np.cbrt(x) ** 3


@case(at=0.0, want=2.0, kind="edge_point", may_refuse=True)
def cube_root_of_cube(x):
    """The other order: an infinite cotangent meets a slope that is zero only at this point."""
    return np.cbrt(8.0 * x**3)


@case(at=np.array([0.0, 1.0]), want=[0.0, -1.0], kind="edge_point")
def sinc_at_zero(x):
    """A smooth function whose rule is 0/0 at the origin."""
    return np.sum(np.sinc(x))


@case(at=np.zeros(2), want=[1.0, 0.0], kind="edge_point")
def squared_norm_at_origin(x):
    """A smooth bump written through norm gets NaN at its centre."""
    return x[0] + np.exp(-(np.linalg.norm(x) ** 2))


@case(
    at=np.array([[1.0, 2.0, 0.0], [3.0, 6.0, 0.0], [1.0, 1.0, 2.0]]),
    want=[[12.0, -6.0, -3.0], [-4.0, 2.0, 1.0], [0.0, 0.0, 0.0]],
    kind="linalg",
)
def det_of_singular_matrix(x):
    """The cofactors exist, but a rule through the inverse raises or gives NaN or zero."""
    return np.linalg.det(x)


@case(at=np.array([[4.0, 2.0], [2.0, 5.0]]), want=[[0.1875, 0.0], [0.25, 0.25]], kind="linalg")
def cholesky_reads_lower_triangle(x):
    """A symmetrised gradient credits an entry that NumPy never reads."""
    return np.sum(np.linalg.cholesky(x))


@case(at=np.array([[2.0, 1.0], [1.0, 2.0]]), want=[[0.5, 0.0], [1.0, 0.5]], kind="linalg")
def eigvalsh_reads_lower_triangle(x):
    """The upper entry has no effect on the eigenvalue, yet is given half the slope."""
    return np.linalg.eigvalsh(x)[-1]


@case(at=np.array([[4.0, 2.0], [-9.0, 1.0]]), want=[[0.064, -0.096], [0.0, -0.064]], kind="linalg")
def eigh_told_to_read_upper_triangle(x):
    """With junk below the diagonal, symmetrising changes the eigenvectors themselves."""
    vectors = np.linalg.eigh(x, UPLO="U")[1]
    return vectors[0, 1] ** 2


@case(at=2.0 * np.eye(3), want=4.0 * np.eye(3), kind="linalg")
def repeated_eigenvalues_vectors_unused(x):
    """Zero eigenvalue gaps are divided by even though the vectors are never used."""
    values, _ = np.linalg.eigh(0.5 * (x + x.T))
    return np.sum(values**2)


@case(at=2.0 * np.eye(2), want=[[0.0, 0.25], [-0.25, 0.0]], kind="linalg", may_refuse=True)
def nearest_rotation_at_equal_singular_values(x):
    """The product of the singular vectors is smooth although neither factor is."""
    u, _, vt = np.linalg.svd(x)
    return (u @ vt)[0, 1]


@case(at=np.array([1.0, -2.0]), want=[1.5, -0.75], kind="linalg")
def solve_broadcasts_one_vector_over_a_stack(x):
    """A vector shared by a stack of systems is mistaken for a matrix going backwards."""
    stack = np.array([[[2.0, 0.0], [0.0, 4.0]], [[1.0, 2.0], [0.0, 1.0]]])
    return np.sum(np.linalg.solve(stack, x))


@case(at=np.array([[2.0, 7.0], [1.0, 4.0]]), want=[[-0.375, 0.0], [-0.25, -0.25]], kind="linalg")
def triangular_solve_ignores_other_half(x):
    """The general solve rule gives a gradient to the triangle that is never read."""
    return np.sum(scipy.linalg.solve_triangular(x, np.array([2.0, 5.0]), lower=True))


@case(at=np.array([1.0, 2.0, 3.0]), want=[2.0, 0.0, 13.0], kind="indexing")
def repeated_index_read(x):
    """Only the last copy of a repeated read is credited."""
    return np.dot(x[[2, 0, 2, -1]], np.array([1.0, 2.0, 4.0, 8.0]))


@case(at=1.5, want=6.0, kind="indexing")
def scalar_written_to_repeated_index(x):
    """A slot named twice is counted twice."""
    out = np.ones(4)
    out[np.array([3, 1, 3])] = x
    return np.sum(out**2)


@case(at=np.array([1.0, 2.0, 3.0]), want=[8.0, 8.0, 8.0], kind="indexing")
def add_at_accumulates(x):
    """The unbuffered scatter-add returns nothing, so its effect is easy to lose."""
    out = np.ones(2)
    np.add.at(out, [0, 0, 1], x)
    return np.sum(out**2)


@case(
    at=np.ones((2, 3, 2)),
    want=[[[0.0, 0.0], [1.0, 0.0], [2.0, 0.0]], [[0.0, 3.0], [0.0, 4.0], [0.0, 5.0]]],
    kind="indexing",
)
def index_arrays_split_by_a_slice(x):
    """Index arrays on both sides of a slice move their axis to the front."""
    return np.sum(x[[0, 1], :, [0, 1]] * np.arange(6.0).reshape(2, 3))


@case(at=np.array([9.0, 1.0, 4.0, 6.0]), want=[0.0, 0.0, 0.5, 0.5], kind="indexing")
def median_of_even_count(x):
    """A robust loss is refused for want of a rule."""
    return np.median(x)


@case(at=np.array([1.0, 2.0, 3.0]), want=[6.0, 7.0, 2.0], kind="mutation")
def zeros_filled_in_a_loop(x):
    """A preallocated float array refuses a traced value, or strips it."""
    out = np.zeros(2)
    for i in range(2):
        out[i] = x[i] * x[i + 1]
    return 3.0 * out[0] + out[1] + x[1]


@case(at=np.array([[1.0, 2.0], [3.0, 4.0]]), want=[[2.0, 4.0], [6.0, 0.0]], kind="mutation")
def block_written_then_partly_erased(x):
    """An overwritten entry keeps the gradient of what it used to hold."""
    big = np.zeros((3, 3))
    big[1:, :2] = x
    big[2, 1] = 5.0
    return np.sum(big * big)


@case(at=np.array([0.0, 1.0]), want=[3.0, 3.0 * math.e], kind="mutation")
def saved_output_changed_in_place(x):
    """The rule for exp keeps its output, which is then modified."""
    y = np.exp(x)
    y += 2.0
    y *= 3.0
    return np.sum(y)


@case(at=np.array([0.5, -1.0]), want=[math.cos(0.25), -2.0 * math.cos(1.0)], kind="mutation")
def out_argument_is_also_the_input(x):
    """Each ufunc destroys the operand its own derivative needs."""
    work = x.copy()
    np.multiply(work, work, out=work)
    np.sin(work, out=work)
    return np.sum(work)


@case(at=np.array([2.5, 1.25]), want=[2.0, 1.0], kind="mutation")
def integer_array_truncates_on_write(x):
    """Storing into an integer array truncates, so no slope may pass through it."""
    whole = np.array([0, 0])
    whole[:] = x
    return np.sum(whole * x)


@case(at=np.array([1.0, 2.0]), want=[3.0, 5.0], kind="aliasing")
def update_seen_through_second_name(x):
    """Treating += as rebinding leaves the other name with the old values."""
    state = x * 1.0
    alias = state
    alias += x * x
    return np.sum(state)


@case(at=np.array([2.0, 3.0]), want=[3.0, 2.0], kind="aliasing")
def view_taken_before_buffer_is_written(x):
    """A view made while the buffer held only constants must see what is stored later."""
    grid = np.zeros(4)
    inner = grid[1:-1]
    grid[1] = x[0]
    grid[2] = x[1]
    return inner[0] * inner[1]


@case(at=np.array([[1.0, 2.0], [3.0, 4.0]]), want=[[0.0, 0.0], [5.0, 10.0]], kind="aliasing")
def tuple_swap_of_rows_duplicates(x):
    """Swapping rows by tuple assignment copies one over the other, because rows are views."""
    m = x.copy()
    m[0], m[1] = m[1], m[0]
    return np.sum(m * np.array([[1.0, 2.0], [4.0, 8.0]]))


@case(at=np.array([2.0, 3.0]), want=[4.0, 1.0], kind="aliasing")
def tuple_swap_of_scalars_swaps(x):
    """Single elements are snapshots, not views, so this swap is real."""
    y = x.copy()
    y[0], y[1] = y[1], y[0]
    return y[0] + y[1] ** 2


@case(at=np.array([1.0, 2.0]), want=[13.0, 13.0], kind="aliasing")
def asarray_shares_and_array_copies(x):
    """One conversion returns the same array and the other a copy."""
    y = x + 0.0
    same, other = np.asarray(y), np.array(y)
    same *= 3.0
    other *= 10.0
    return np.sum(y) + np.sum(other)


@case(at=np.array([1.0, 2.0]), want=[6.0, 6.0], kind="constants")
def work_buffer_refilled(x):
    """The backward pass reads the buffer's last contents for every step."""
    work, total = np.empty(2), 0.0
    for k in (1.0, 2.0, 3.0):
        work[:] = k
        total = total + np.sum(work * x)
    return total


@case(at=np.array([1.0, 2.0]), want=[1.0, 10.0], kind="constants")
def mask_inverted_after_use(x):
    """The condition is flipped in place between two selections."""
    mask = np.array([True, False])
    first = np.where(mask, x, 0.0)
    mask ^= True
    return np.sum(first + 10.0 * np.where(mask, x, 0.0))


@case(at=np.array([1.0, 1.0]), want=[2.0, 3.0], kind="constants")
def list_operand_edited_after_use(x):
    """A Python list used as an operand is kept by reference and edited later."""
    weights = [2.0, 3.0]
    y = np.multiply(x, weights)
    weights[0] = -50.0
    return np.sum(y)


@case(at=2.0, want=7.0, kind="constants")
def large_constant_changed_then_restored(x):
    """One entry of a big table differs only while it is used, which defeats a check at the end."""
    table = np.zeros(50000)
    first = np.sum(x * table)
    table[31234] = 7.0
    second = np.sum(x * table)
    table[31234] = 0.0
    return first + second


@case(at=np.array([1.0, 3.0]), want=[2.0, 6.0], kind="python")
def branch_on_isinstance_ndarray(x):
    """A wrapper that is not an ndarray takes the other branch."""
    if isinstance(x, np.ndarray):
        return np.sum(x**2)
    return np.sum(x)


@case(at=np.array([2.0, 1.0]), want=[0.5, 1.0], kind="python")
def except_swallows_the_tracer_error(x):
    """A fallback meant for bad input catches the differentiator's own error."""
    try:
        penalty = math.log(x[0])
    except Exception:
        penalty = 1e6
    return penalty + x[1]


@case(at=0.5, want=1.0 + math.exp(0.5) * (math.sin(0.5) + math.cos(0.5)) + 0.8 + 0.75, kind="python")
def math_module_functions(x):
    """math functions convert to float, and only the plain term keeps its slope."""
    return x + math.exp(x) * math.sin(x) + math.atan2(x, 1.0) + math.pow(x, 3)


@case(at=0.3, want=-2.0 * math.cos(0.3) - math.sin(0.3), kind="python")
def matrix_literal_from_scalars(x):
    """Building an array from traced scalars and plain numbers cuts the graph."""
    c, s = np.cos(x), np.sin(x)
    turn = np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]], dtype=float)
    return (turn @ np.array([1.0, 2.0, 3.0]))[0]


@case(at=np.array([1.0, 4.0, 2.0]), want=[-1.0, 1.0, 4.0], kind="python")
def builtins_and_running_maximum(x):
    """A value carried through a loop by comparison, or chosen by a builtin, loses its slope."""
    best = x[0]
    for v in x[1:]:
        if v > best:
            best = v
    return best - min(x) + sorted(x)[1] ** 2


@case(at=3.0, want=7.0, kind="python")
def value_passed_through_a_global(x):
    """A global written by one function and read by another is taken for a constant."""

    def store(v):
        global _passed_through_a_global
        _passed_through_a_global = v * v

    store(x)
    return _passed_through_a_global + x


@case(at=np.array([1.0, 2.0]), want=[3.0, 5.0], kind="python")
def deepcopy_of_parameters(x):
    """A deep copy clones the recorded graph and detaches from the input."""
    params = copy.deepcopy({"w": x * x})
    return np.sum(params["w"]) + np.sum(x)


@case(at=3.0, want=54.0, kind="python")
def inner_derivative_by_dual_numbers(x):
    """An inner derivative closes over the outer variable; the two must not be confused."""

    class Dual:
        def __init__(self, value, slope):
            self.value, self.slope = value, slope

        def times(self, other):
            return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

    y = Dual(x, 1.0)
    return x * Dual(x, 0.0).times(y).times(y).slope


@case(at=np.array([3.0, 2.0]), want=[2.0, 3.0], kind="escape")
def float_call_on_an_element(x):
    """float() returns a bare number and one factor becomes a constant."""
    return float(x[0]) * x[1]


@case(at=np.array([1.0, 2.0, 3.0]), want=[3.0, 5.0, 7.0], kind="escape")
def fsum_over_a_generator(x):
    """A C routine pulls the numbers out of an iterator one by one."""
    return math.fsum(v * v for v in x) + np.sum(x)


@case(at=1.5, want=3.0, kind="escape", may_refuse=True)
def round_trip_through_struct(x):
    """The value is packed into bytes by opaque code."""
    return x * struct.unpack("d", struct.pack("d", x))[0]


@case(at=np.array([1.0, 2.0]), want=[2.0, 4.0], kind="escape", may_refuse=True)
def round_trip_through_buffer(x):
    """The array's raw memory is copied out and read back as a constant."""
    return np.dot(x, np.frombuffer(x.tobytes()))


@case(at=0.5, want=1.0 + math.exp(0.5), kind="escape", may_refuse=True)
def compiled_scipy_routine(x):
    """A compiled routine converts its input and returns a plain array."""
    return x + scipy.linalg.expm(x * np.array([[1.0, 1.0], [0.0, 0.0]]))[0, 0]


@case(at=np.array([[1.0], [2.0]]), want=[[6.0], [6.0]], kind="shapes")
def where_broadcasts_its_branches(x):
    """A selected operand that was broadcast gets a gradient of the wrong shape."""
    return np.sum(np.where(np.array([True, False, True]), x, -1.0) * np.array([1.0, 3.0, 5.0]))


@case(at=np.ones((2, 2, 2)), want=[[[0.0, 4.0], [1.0, 5.0]], [[2.0, 6.0], [3.0, 7.0]]], kind="shapes")
def transpose_with_negative_axes(x):
    """Inverting a permutation by sorting it goes wrong for negative entries."""
    return np.sum(np.transpose(x, (-1, 0, 1)) * np.arange(8.0).reshape(2, 2, 2))


@case(at=np.array([1.0, 2.0]), want=[2.0, 4.0], kind="shapes")
def empty_pieces(x):
    """Zero-length slices work going forwards and crash going backwards."""
    nothing = x[2:]
    spread = np.sum(x[:, None] + np.zeros((2, 0)))
    return np.sum(np.concatenate([x, np.cumsum(nothing)]) ** 2) * np.prod(nothing) + spread


@case(at=np.array([1, 2, 3]), want=[0.25, 0.5, 0.75], kind="shapes", may_refuse=True)
def integer_argument(x):
    """A gradient stored in the argument's integer type truncates to zero."""
    return np.sum(x * x / 8)


@case(at=np.array([1.0, 2.0, 4.0]), want=[10.0, 13.0, 19.0], kind="shapes")
def power_spectrum_of_odd_length(x):
    """The half spectrum of an odd-length signal needs its own weights and a conjugate."""
    return np.sum(np.abs(np.fft.rfft(x)) ** 2)


@case(at=np.array([-2.0, 0.0, 3.0]), want=[-1.0, 0.0, 1.0], kind="convention")
def abs_at_zero(x):
    """The kink gives NaN or a one-sided slope."""
    return np.sum(np.abs(x))


@case(at=0.0, want=0.5, kind="convention")
def stable_softplus_at_zero(x):
    """Two kinks cancel into a smooth function only if their conventions agree."""
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


@case(at=np.array([0.0, 0.5, 1.0, 2.0]), want=[0.5, 1.0, 0.5, 0.0], kind="convention")
def clip_on_its_bounds(x):
    """clip disagrees on the bounds with the minimum of a maximum that defines it."""
    return np.sum(np.clip(x, 0.0, 1.0))


@case(at=np.array([[0.0, 0.0], [3.0, 4.0]]), want=[[0.0, 0.0], [0.6, 0.8]], kind="convention")
def norm_of_a_zero_row(x):
    """One zero row gives 0/0."""
    return np.sum(np.linalg.norm(x, axis=1))


@case(at=np.array([2.0, 2.0, 2.0, 2.0]), want=[0.25, 0.25, 0.25, 0.25], kind="convention")
def std_of_constant_array(x):
    """The spread is a norm at zero, and its NaN swamps the other term."""
    return np.mean(x) + np.std(x)


@case(at=np.array([1.0, 5.0, 3.0]), want=[0.0, 1.0, 0.0], kind="indexing")
def maximum_at_keeps_winner(x):
    """A scatter-maximum credits only the entry that survives."""
    out = np.array([0.0, 4.0])
    np.maximum.at(out, [0, 0, 1], x)
    return out.sum()


@case(at=np.array([[1.0, 2.0], [3.0, 4.0]]), want=[[5.0, 1.0], [1.0, 5.0]], kind="aliasing")
def einsum_diagonal_is_a_view(x):
    """The documented way to a writable diagonal."""
    y = x.copy()
    np.einsum("ii->i", y)[:] *= 5.0
    return y.sum()


@case(at=np.array([0.0, 1.0]), want=[0.0, 1.0], kind="masked", may_refuse=True)
def masked_array_drops_invalid(x):
    """A masked array hides the bad entry in a subclass."""
    return np.ma.masked_invalid(np.log(x)).sum()


@case(at=np.array([0.5, 0.25]), want=[2.0, 0.0], kind="masked")
def log_of_impossible_transition(x):
    """A zero probability becomes minus infinity, which logaddexp then ignores."""
    logs = np.log(x * np.array([1.0, 0.0]))
    return np.logaddexp(logs[0], logs[1])

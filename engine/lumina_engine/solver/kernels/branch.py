"""The power that enters a branch at one end, and its derivatives.

With own admittance g0 + j b0, mutual admittance g + j b, this end's voltage v, the other end's w,
and the angle d by which this end leads:

    P =  g0 v^2 + v w (g cos d + b sin d)
    Q = -b0 v^2 + v w (g sin d - b cos d)

Derivatives are by (d, v, w).
"""

from math import isnan
from typing import NamedTuple

from lumina_engine.arrays import Floats
from lumina_engine.solver.kernels.lanes import Lanes, formula, spread


class Gradient(NamedTuple):
    d: Lanes
    v: Lanes
    w: Lanes


class Hessian(NamedTuple):
    dd: Lanes
    dv: Lanes
    dw: Lanes
    vv: Lanes
    vw: Lanes
    ww: Lanes


class End(NamedTuple):
    p: Lanes
    q: Lanes
    dp: Gradient
    dq: Gradient
    g0: Lanes
    b0: Lanes
    per_v: Lanes
    per_w: Lanes


@formula
def end_flow(
    g0: Lanes,
    b0: Lanes,
    g: float,
    b: float,
    vw_cos: Lanes,
    vw_sin: Lanes,
    v: Lanes,
    per_v: Lanes,
    per_w: Lanes,
) -> End:
    mutual_p, mutual_q = g * vw_cos + b * vw_sin, g * vw_sin - b * vw_cos
    gv, bv = g0 * v, b0 * v
    dp = Gradient(-mutual_q, 2.0 * gv + mutual_p * per_v, mutual_p * per_w)
    dq = Gradient(mutual_p, mutual_q * per_v - 2.0 * bv, mutual_q * per_w)
    return End(mutual_p + gv * v, mutual_q - bv * v, dp, dq, g0, b0, per_v, per_w)


@formula
def gradient(end: End, alpha: Lanes, beta: Lanes) -> Gradient:
    """Of alpha P + beta Q."""
    dp, dq = end.dp, end.dq
    return Gradient(
        alpha * dp.d + beta * dq.d, alpha * dp.v + beta * dq.v, alpha * dp.w + beta * dq.w
    )


@formula
def hessian(end: End, alpha: Lanes, beta: Lanes) -> Hessian:
    """Of alpha P + beta Q."""
    mutual = alpha * end.dq.d - beta * end.dp.d
    turned = alpha * end.dp.d + beta * end.dq.d
    return Hessian(
        -mutual,
        turned * end.per_v,
        turned * end.per_w,
        2.0 * (alpha * end.g0 - beta * end.b0),
        mutual * end.per_v * end.per_w,
        spread(0.0),
    )


@formula
def plus_outer(h: Hessian, weight: Lanes, g: Gradient) -> Hessian:
    """h + weight g g'."""
    d, v, w = weight * g.d, weight * g.v, weight * g.w
    return Hessian(
        h.dd + d * g.d,
        h.dv + d * g.v,
        h.dw + d * g.w,
        h.vv + v * g.v,
        h.vw + v * g.w,
        h.ww + w * g.w,
    )


@formula
def limits_current(rated_vm: Floats, line: int) -> bool:
    return len(rated_vm) > 0 and not isnan(rated_vm[line, 0])


@formula
def current_weight(end: End, rated_vm: float) -> Lanes:
    """m, by which P^2 + Q^2 becomes the square of the current, as power at the rated voltage."""
    return (rated_vm * rated_vm) * (end.per_v * end.per_v)


@formula
def squared_flows(near: End, far: End, rated_vm: Floats, line: int) -> tuple[Lanes, Lanes]:
    """At each end, the square of what the line's rating limits."""
    at_near, at_far = near.p * near.p + near.q * near.q, far.p * far.p + far.q * far.q
    if limits_current(rated_vm, line):
        at_near *= current_weight(near, rated_vm[line, 0])
        at_far *= current_weight(far, rated_vm[line, 1])
    return at_near, at_far


@formula
def rated_end(
    end: End, lam_p: Lanes, lam_q: Lanes, per_rating: Lanes, z: Lanes, sigma: Lanes
) -> tuple[Gradient, Hessian, Gradient]:
    """Gradient and Newton matrix of lam_p P + lam_q Q + z h, and the slope of the thermal limit

    h = (P^2 + Q^2 - rating^2) / (2 rating), which near the limit is the overload.
    """
    p, q = end.p * per_rating, end.q * per_rating
    alpha, beta, slope = lam_p + z * p, lam_q + z * q, gradient(end, p, q)
    curved = plus_outer(hessian(end, alpha, beta), z * per_rating, end.dp)
    curved = plus_outer(curved, z * per_rating, end.dq)
    return gradient(end, alpha, beta), plus_outer(curved, sigma, slope), slope


@formula
def current_rated_end(
    end: End, lam_p: Lanes, lam_q: Lanes, per_rating: Lanes, z: Lanes, sigma: Lanes, rated_vm: float
) -> tuple[Gradient, Hessian, Gradient]:
    """The same for h = (m (P^2 + Q^2) - rating^2) / (2 rating), with m = (rated_vm / v)^2.

    `rated_end` gives the terms at a fixed m. The rest follow from m' = -2 m / v, m" = 6 m / v^2.
    """
    weight = per_rating * current_weight(end, rated_vm)
    g, h, fixed = rated_end(end, lam_p, lam_q, weight, z, spread(0.0))
    by_m = -weight * (end.p * end.p + end.q * end.q) * end.per_v  # what m adds to dh/dv
    slope, cross = Gradient(fixed.d, fixed.v + by_m, fixed.w), -2.0 * z * end.per_v
    vv = h.vv + cross * (2.0 * fixed.v + 1.5 * by_m)
    h = Hessian(h.dd, h.dv + cross * fixed.d, h.dw, vv, h.vw + cross * fixed.w, h.ww)
    return Gradient(g.d, g.v + z * by_m, g.w), plus_outer(h, sigma, slope), slope

/*
 * The guest's SSE arithmetic on the host's SSE unit
 *
 * Part of target/i386/tcg/fpu_helper.c.  IEEE 754 fixes every bit of these
 * results, so no host shows through.  A result is used only if it can have
 * raised no flag but "inexact", and that one is raised already.  All else is
 * left to softfloat.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <emmintrin.h>
#include <float.h>

/* The lower-case part is the helpers' name. */
typedef enum HostSSEOp {
    HOST_SSE_add,
    HOST_SSE_sub,
    HOST_SSE_mul,
    HOST_SSE_div,
    HOST_SSE_sqrt,
    HOST_SSE_min,
    HOST_SSE_max,
} HostSSEOp;

static inline bool host_sse_suits(const CPUX86State *env)
{
    return (env->sse_status.float_exception_flags & float_flag_inexact) &&
           !(env->mxcsr & (SSE_RC_MASK | SSE_DAZ));
}

/*
 * host_sse_ps() and host_sse_pd() do @op on @lanes of 128 bits, or on a scalar
 * if that is 0.  They return false, with @d unchanged, if they cannot.
 */
#define HOST_SSE(P, S, Vector, smallest, largest)                              \
    static inline QEMU_ALWAYS_INLINE bool host_sse_lane_##P(                   \
        HostSSEOp op, bool scalar, Vector a, Vector b, Vector *result)         \
    {                                                                          \
        const Vector zero = _mm_setzero_##P();                                 \
        const int all = scalar ? 1 : (1 << sizeof(a) / sizeof(a[0])) - 1;      \
        Vector r, size, fine;                                                  \
                                                                               \
        switch (op) {                                                          \
        case HOST_SSE_add:                                                     \
            r = a + b;                                                         \
            fine = _mm_cmpeq_##P(r, zero);                                     \
            break;                                                             \
        case HOST_SSE_sub:                                                     \
            r = a - b;                                                         \
            fine = _mm_cmpeq_##P(r, zero);                                     \
            break;                                                             \
        case HOST_SSE_mul:                                                     \
            r = a * b;                                                         \
            fine = _mm_or_##P(_mm_cmpeq_##P(a, zero), _mm_cmpeq_##P(b, zero)); \
            break;                                                             \
        case HOST_SSE_div:                                                     \
            r = a / b;                                                         \
            fine = _mm_cmpeq_##P(a, zero);                                     \
            break;                                                             \
        case HOST_SSE_sqrt:                                                    \
            r = _mm_sqrt_##P(b);                                               \
            fine = _mm_cmpeq_##P(b, zero);                                     \
            break;                                                             \
        default:                                                               \
            return false;                                                      \
        }                                                                      \
                                                                               \
        /* So far, fine is where a result of zero is exact. */                 \
        size = _mm_andnot_##P(_mm_set1_##P(-0.0), r);                          \
        fine = _mm_or_##P(fine, _mm_cmpgt_##P(size, _mm_set1_##P(smallest)));  \
        fine = _mm_and_##P(fine, _mm_cmple_##P(size, _mm_set1_##P(largest)));  \
        *result = r;                                                           \
        return (_mm_movemask_##P(fine) & all) == all;                          \
    }                                                                          \
                                                                               \
    static inline QEMU_ALWAYS_INLINE bool host_sse_##P(                        \
        CPUX86State *env, HostSSEOp op, ZMMReg *d, ZMMReg *v, ZMMReg *s,       \
        int lanes)                                                             \
    {                                                                          \
        /* A load wider than the last store to it would have to wait. */       \
        Vector a = lanes ? _mm_load_##P((void *)v) : _mm_load_##S((void *)v);  \
        Vector b = lanes ? _mm_load_##P((void *)s) : _mm_load_##S((void *)s);  \
        Vector low, high;                                                      \
                                                                               \
        if (!host_sse_suits(env) ||                                            \
            !host_sse_lane_##P(op, !lanes, a, b, &low) ||                      \
            (lanes > 1 &&                                                      \
             !host_sse_lane_##P(op, false, _mm_load_##P((void *)&v->ZMM_X(1)), \
                                _mm_load_##P((void *)&s->ZMM_X(1)), &high))) { \
            return false;                                                      \
        }                                                                      \
        if (!lanes && d != v) {                                                \
            d->ZMM_X(0) = v->ZMM_X(0);                                         \
        }                                                                      \
        memcpy(d, &low, lanes ? sizeof(low) : sizeof(low[0]));                 \
        if (lanes > 1) {                                                       \
            memcpy(&d->ZMM_X(1), &high, sizeof(high));                         \
        }                                                                      \
        return true;                                                           \
    }

HOST_SSE(ps, ss, __m128, FLT_MIN, FLT_MAX)
HOST_SSE(pd, sd, __m128d, DBL_MIN, DBL_MAX)

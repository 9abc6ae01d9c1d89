/*
 * A model of the branch predictor
 *
 * Every branch changes this state, so translated code does that by itself: see
 * accel/tcg/branch-translate.c.inc.  docs/models.md specifies it.  Any contents
 * are safe, and all zeros is cold.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_PMU_MODEL_PREDICTOR_H
#define HW_PMU_MODEL_PREDICTOR_H

#include <stdint.h>

#define PREDICTOR_MAX_COUNTERS 16384
#define PREDICTOR_MAX_RETURNS  64
#define PREDICTOR_TARGETS      1024

/* How much of the history, besides its address, picks an indirect target. */
#define PREDICTOR_TARGET_HISTORY 0xf

typedef struct Predictor {
    uint32_t history; /* of the conditional branches, the newest in bit 0 */
    uint32_t depth;   /* calls less returns */
    uint64_t returns[PREDICTOR_MAX_RETURNS];
    uint64_t targets[PREDICTOR_TARGETS];
    /*
     * Scott McFarling's gshare.  A counter's four states are 0, 1, 3 and 7, so
     * that a shift moves it and saturates; bit 1 predicts "taken".
     */
    uint8_t counters[PREDICTOR_MAX_COUNTERS];
} Predictor;

#endif

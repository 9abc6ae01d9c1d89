/*
 * The shape of straight.S, from which a test predicts each sample's address
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_STRAIGHT_H
#define TESTS_GUEST_STRAIGHT_H

/* One instruction comes before the loop, and three come after it. */
#define STRAIGHT_ROUNDS 100000
#define STRAIGHT_LENGTH 1000

/* The loop's instructions are 4 bytes apart, from here. */
#define STRAIGHT_ADDRESS 0x401008
#define STRAIGHT_STRIDE  4

/* Of every so many instructions, the first loads and the second stores. */
#define STRAIGHT_GROUP 10

#endif

/*
 * The floating-point workload: "float REPEATS"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <math.h>
#include <stdio.h>

#define BODIES 32
#define STEPS  600
#define ORDER  160

static double position[BODIES][3], velocity[BODIES][3];
static float a[ORDER][ORDER], b[ORDER][ORDER], product[ORDER][ORDER];

static void attract(int i, int j)
{
    double apart[3], squared = 0.01, pull;

    for (int k = 0; k < 3; k++) {
        apart[k] = position[j][k] - position[i][k];
        squared += apart[k] * apart[k];
    }
    pull = 0.001 / (squared * sqrt(squared));
    for (int k = 0; k < 3; k++) {
        velocity[i][k] += pull * apart[k];
        velocity[j][k] -= pull * apart[k];
    }
}

static void move_bodies(void)
{
    for (int i = 0; i < BODIES; i++) {
        for (int j = 0; j < i; j++) {
            attract(i, j);
        }
        for (int k = 0; k < 3; k++) {
            position[i][k] += 0.01 * velocity[i][k];
        }
    }
}

static void multiply(void)
{
    for (int i = 0; i < ORDER; i++) {
        for (int k = 0; k < ORDER; k++) {
            for (int j = 0; j < ORDER; j++) {
                product[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

int main(int argc, char **argv)
{
    uint64_t repeats = argc > 1 ? parse_number(argv[1]) : 1;

    for (int i = 0; i < BODIES * 3; i++) {
        position[i / 3][i % 3] = i * i % 17 / 3.0;
    }
    for (int i = 0; i < ORDER * ORDER; i++) {
        a[i / ORDER][i % ORDER] = (float)(i % 13) / 7;
        b[i / ORDER][i % ORDER] = (float)(i % 11) / 3;
    }
    while (repeats--) {
        for (int i = 0; i < STEPS; i++) {
            move_bodies();
        }
        multiply();
        printf("%a %a\n", position[0][0], product[ORDER - 1][ORDER - 1]);
    }
    return 0;
}

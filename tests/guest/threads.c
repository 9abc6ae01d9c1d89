/*
 * Threads and signals, whose interleaving shows in the output: work for rr
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <x86intrin.h>

static _Atomic uint64_t hash;
static atomic_int signals;

static void mix(uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x100000001b3);
}

static void on_alarm(int signal)
{
    mix(++signals);
}

/* With no system call, only counting branches can find these points again. */
static void *thread(void *unused)
{
    for (uint64_t i = 0; i < 1000000; i++) {
        mix(i);
    }
    mix(__rdtsc());
    return NULL;
}

int main(void)
{
    const struct timeval often = { .tv_usec = 3000 };
    pthread_t threads[3];

    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ often, often }, NULL);
    for (int i = 0; i < 3; i++) {
        must(pthread_create(&threads[i], NULL, thread, NULL) == 0);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    printf("%016" PRIx64 " after %d signals\n", hash, signals);
    return !signals;
}

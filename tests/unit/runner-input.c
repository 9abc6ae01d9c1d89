/*
 * Standard input is cut by its content, never by its writer's timing
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/vpmu/input.h"

static int ends[2];
static Input *input;

static void open_pipe(void)
{
    cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
    input = input_new(ends[0]);
}

static void close_pipe(void)
{
    input_free(input);
    close_fd(&ends[0]);
    close_fd(&ends[1]);
}

TestSuite(input, .init = open_pipe, .fini = close_pipe);

static void put(const char *text)
{
    cr_assert_eq(write(ends[1], text, strlen(text)), (ssize_t)strlen(text));
}

/* @expected is NULL if the chunk must not be ready. */
static void expect(size_t size, const char *expected)
{
    g_autoptr(GBytes) chunk = NULL;

    cr_assert(input_next(input, size, &chunk, NULL));
    cr_assert_eq(!chunk, !expected);
    if (chunk) {
        cr_assert_eq(g_bytes_get_size(chunk), strlen(expected));
        cr_assert_arr_eq(g_bytes_get_data(chunk, NULL), expected,
                         strlen(expected));
    }
}

Test(input, chunk_ends_at_a_newline_its_size_or_the_end)
{
    put("one\ntw");
    expect(100, "one\n");
    expect(100, NULL);
    put("o\nthree");
    expect(100, "two\n");
    expect(2, "th");
    close_fd(&ends[1]);
    expect(100, "ree");
    expect(100, "");
}

Test(input, takes_no_more_than_it_gives)
{
    int left;

    put("one\ntwo\n");
    expect(100, "one\n");
    cr_assert_eq(ioctl(ends[0], FIONREAD, &left), 0);
    cr_assert_eq(left, 4);
}

Test(input, replays_and_then_goes_on)
{
    input_keep(input);
    put("one\ntwo\n");
    expect(100, "one\n");
    input_rewind(input);
    expect(2, "on");
    expect(100, "e\n");
    expect(100, "two\n");
}

/* The chunks' sizes, when @data is written in pieces of up to @piece bytes. */
static GBytes *cut(const GByteArray *data, int piece, GRand *rand)
{
    g_autoptr(GByteArray) received = g_byte_array_new();
    GByteArray *sizes = g_byte_array_new();
    size_t written = 0, size = 1;

    while (size) {
        g_autoptr(GBytes) chunk = NULL;

        cr_assert(input_next(input, 50000, &chunk, NULL));
        if (chunk) {
            const void *bytes = g_bytes_get_data(chunk, &size);

            g_byte_array_append(received, bytes, size);
            g_byte_array_append(sizes, (const void *)&size, sizeof(size));
        } else if (written == data->len) {
            close_fd(&ends[1]);
        } else {
            size_t length = g_rand_int_range(rand, 1, piece + 1);

            written += write(ends[1], data->data + written,
                             MIN(length, data->len - written));
        }
    }
    cr_assert_eq(received->len, data->len);
    cr_assert_arr_eq(received->data, data->data, data->len);
    return g_byte_array_free_to_bytes(sizes);
}

Test(input, chunks_do_not_depend_on_the_writes)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autoptr(GByteArray) data = g_byte_array_new();
    g_autoptr(GBytes) first = NULL;

    while (data->len < 4 * INPUT_LINEWISE_SIZE) {
        uint8_t byte = g_rand_int(rand);

        g_byte_array_append(data, &byte, 1);
    }
    first = cut(data, 60000, rand);
    for (int piece = 7; piece < 60000; piece *= 9) {
        g_autoptr(GBytes) sizes = NULL;

        close_pipe();
        open_pipe();
        sizes = cut(data, piece, rand);
        cr_assert(g_bytes_equal(first, sizes), "in pieces of %d", piece);
    }
}

/*
 * Leaves a child behind that has written FILE only through a shared mapping
 *
 * Usage: dirty-mapping FILE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const char text[] = "mapped\n";
    const size_t size = sizeof(text) - 1;
    int written[2];
    char byte = 0;

    if (argc != 2 || pipe(written) < 0) {
        return 1;
    }
    if (fork() == 0) {
        int fd = open(argv[1], O_RDWR | O_CREAT, 0644);
        char *map = mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0);

        if (map == MAP_FAILED || ftruncate(fd, (off_t)size) < 0) {
            return 1;
        }
        memcpy(map, text, size);
        return write(written[1], &byte, 1) != 1 || pause();
    }
    close(written[1]);
    return read(written[0], &byte, 1) != 1;
}

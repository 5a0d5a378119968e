// The floor for `bench meta`: the same system calls on the same kind of names, made beforehand,
// with one reading of the clock at each end. Prints creates, stats and deletes per second.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **words) {
    if (count != 3) errx(2, "usage: bare_loop DIRECTORY FILES");
    int directory = open(words[1], O_RDONLY | O_DIRECTORY);
    long files = atol(words[2]);
    char (*names)[17] = calloc(files, sizeof *names);
    if (directory < 0 || !names) err(1, "%s", words[1]);
    for (long index = 0; index < files; index++)
        sprintf(names[index], "%016lx", index * 0x9e3779b97f4a7c15ul);

    double start = now();
    for (long index = 0; index < files; index++) {
        int file = openat(directory, names[index], O_WRONLY | O_CREAT | O_EXCL, 0644);
        if (file < 0 || close(file)) err(1, "create");
    }
    double created = now();
    struct stat attributes;
    for (long index = 0; index < files; index++)
        if (fstatat(directory, names[index], &attributes, 0)) err(1, "stat");
    double statted = now();
    for (long index = 0; index < files; index++)
        if (unlinkat(directory, names[index], 0)) err(1, "unlink");
    double deleted = now();

    printf("%f %f %f\n", files / (created - start), files / (statted - created),
           files / (deleted - statted));
    return 0;
}

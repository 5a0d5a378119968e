/* mdtest's four file phases for one task, with nothing around the calls but a loop.
 *
 * Usage: full_paths DIR FILES. Prints each phase's name and its operations a second.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum phase { CREATE, STAT, READ, REMOVE, PHASES };

static const char *const names[PHASES] = {"file-create", "file-stat", "file-read", "file-remove"};

static int checked(int result, const char *path) {
    if (result < 0) {
        perror(path);
        exit(1);
    }
    return result;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Adds one to the decimal number in place, which costs far less than printing it. */
static void count_up(char *number) {
    size_t length = strlen(number), digit = length;
    while (digit > 0 && number[digit - 1] == '9')
        number[--digit] = '0';
    if (digit > 0) {
        number[digit - 1]++;
    } else {
        number[0] = '1';
        strcpy(number + length, "0");
    }
}

static int apply(enum phase phase, const char *path) {
    struct stat status;
    switch (phase) {
    case CREATE:
        return close(checked(open(path, O_CREAT | O_RDWR, 0664), path));
    case STAT:
        return stat(path, &status);
    case READ:
        return close(checked(open(path, O_RDONLY), path));
    default:
        return unlink(path);
    }
}

int main(int argc, char **argv) {
    char top[PATH_MAX - 128], root[PATH_MAX - 64], path[PATH_MAX];
    if (argc != 3)
        return 2;
    long files = atol(argv[2]);
    snprintf(top, sizeof top, "%s/test-dir.0-0", argv[1]);
    snprintf(root, sizeof root, "%s/mdtest_tree.0", top);
    checked(mkdir(top, 0775), top);
    checked(mkdir(root, 0775), root);
    for (enum phase phase = CREATE; phase < PHASES; phase++) {
        char *number = path + snprintf(path, sizeof path, "%s/file.mdtest.0.0", root) - 1;
        double start = now();
        for (long index = 0; index < files; index++) {
            checked(apply(phase, path), path);
            count_up(number);
        }
        printf("%s %f\n", names[phase], files / (now() - start));
    }
    checked(rmdir(root), root);
    checked(rmdir(top), top);
    return 0;
}

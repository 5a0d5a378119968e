// Races changes in one directory, and checks what they leave. It prints what it did, or else what
// was wrong, and then exits 1.
//
//   race CALLS DIR [SERVED]
//
// DIR is empty, and each race in it lasts until that many CALLS have tried a change. If it is on
// NFS, SERVED is the same directory as the server has it.

#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 8, NAMES = 4, BALLAST = 20, KEPT_EACH = 12 };
enum { NAME_BYTES = 32, TMPFS_ENTRY_SIZE = 20 };

#define CHECK(condition, ...) \
    do { if (!(condition)) errx(1, __VA_ARGS__); } while (0)
#define MUST(call) must((call), #call)
// A name that lasts to the end of the caller's block.
#define NAME(...) format((char[NAME_BYTES]){0}, __VA_ARGS__)

struct worker {
    int index;
    unsigned seed;
    void (*step)(struct worker *);
    long steps;
};

static long calls_wanted;
static int root, served_root = -1;
// The directory of the race under way, the server's view of it, and another on its filesystem.
static int dir, served = -1, elsewhere;
static bool is_nfs, is_tmpfs;
static pthread_barrier_t barrier;
static atomic_bool is_over;
static atomic_long calls, successes;

static char *format(char *name, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    vsnprintf(name, NAME_BYTES, pattern, values);
    va_end(values);
    return name;
}

static int must(int result, const char *call) {
    if (result < 0) err(1, "%s", call);
    return result;
}

// Whether a call won its race. To lose is to fail with `loss`.
static bool won(int result, int loss, const char *call) {
    if (result < 0 && errno != loss) err(1, "%s", call);
    calls++;
    successes += result >= 0;
    return result >= 0;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int pick(struct worker *worker, int count) {
    return rand_r(&worker->seed) / 7 % count;
}

static int create(int at, const char *name) {
    int file = openat(at, name, O_CREAT | O_EXCL | O_WRONLY, 0644);
    return file < 0 ? -1 : close(file);
}

static int open_directory(int at, const char *name) {
    return openat(at, name, O_RDONLY | O_DIRECTORY);
}

static struct stat stat_of(int at, const char *name) {
    struct stat found;
    MUST(fstatat(at, name, &found, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH));
    return found;
}

static bool exists(int at, const char *name) {
    struct stat found;
    if (fstatat(at, name, &found, AT_SYMLINK_NOFOLLOW) == 0) return true;
    if (errno != ENOENT) err(1, "stat %s", name);
    return false;
}

// With a buffer so small that the listing has to resume every few names.
static void list(int at, void (*visit)(const char *name, void *context), void *context) {
    _Alignas(struct dirent64) char buffer[sizeof(struct dirent64)];
    int listing = MUST(open_directory(at, ".")), size;
    while ((size = MUST(getdents64(listing, buffer, 96))) > 0) {
        for (int offset = 0; offset < size;) {
            struct dirent64 *entry = (void *)(buffer + offset);
            visit(entry->d_name, context);
            offset += entry->d_reclen;
        }
    }
    close(listing);
}

struct census {
    int names, silly_names;
    unsigned long digest;
};

static void add_to_census(const char *name, void *context) {
    struct census *census = context;
    unsigned long hash = 0;
    census->names++;
    census->silly_names += strncmp(name, ".nfs", 4) == 0;
    while (*name) hash = (hash + *name++) * 0x9e3779b97f4a7c15;
    census->digest += hash ^ hash >> 32;
}

static struct census census_of(int at) {
    struct census census = {0};
    list(at, add_to_census, &census);
    return census;
}

// The client removes its silly names in the background.
static void wait_for_silly_names(int at) {
    for (double limit = now() + 30; census_of(at).silly_names; usleep(50000))
        CHECK(now() < limit, "a silly name stays");
}

static void check_directory(int entries) {
    wait_for_silly_names(dir);
    struct census census = census_of(dir);
    struct stat found = stat_of(dir, "");
    CHECK(census.names == entries + 2, "%d names are listed, not %d", census.names, entries + 2);
    CHECK(found.st_nlink == 2, "the directory has %ld links", (long)found.st_nlink);
    if (is_tmpfs)
        CHECK(found.st_size == census.names * TMPFS_ENTRY_SIZE, "the size is %ld for %d names",
              found.st_size, census.names);
    if (served >= 0)
        CHECK(census_of(served).digest == census.digest, "the server lists other names");
}

static void *work(void *context) {
    struct worker *worker = context;
    for (; !is_over; worker->steps++) worker->step(worker);
    return NULL;
}

static void begin(const char *race) {
    MUST(mkdirat(root, race, 0755));
    dir = MUST(open_directory(root, race));
    if (served_root >= 0) served = MUST(open_directory(served_root, race));
    printf("%s: ", race);
    fflush(stdout);
}

// The workers `run` until `referee` returns. `work` repeats `step`.
static void race_until(void *(*run)(void *), void (*step)(struct worker *), void (*referee)(void)) {
    struct worker workers[WORKERS];
    pthread_t threads[WORKERS];
    is_over = false;
    calls = successes = 0;
    for (int index = 0; index < WORKERS; index++) {
        workers[index] = (struct worker){.index = index, .seed = index + 1, .step = step};
        CHECK(!pthread_create(&threads[index], NULL, run, &workers[index]), "no thread");
    }
    referee();
    is_over = true;
    for (int index = 0; index < WORKERS; index++) pthread_join(threads[index], NULL);
    printf("%ld changes\n", (long)successes);
}

static void count_calls(void) {
    while (calls < calls_wanted) usleep(50000);
}

// Makes `name` in any of the ways that fail if it exists. NFS takes no flags for rename.
static bool make(struct worker *worker, const char *name) {
    const char *own = NAME("own%d", worker->index);
    switch (pick(worker, is_nfs ? 4 : 6)) {
    case 0: return won(create(dir, name), EEXIST, "O_EXCL");
    case 1: return won(linkat(elsewhere, "anchor", dir, name, 0), EEXIST, "link");
    case 2: return won(symlinkat("nowhere", dir, name), EEXIST, "symlink");
    case 3: return won(mkfifoat(dir, name, 0644), EEXIST, "mknod");
    }
    int from = pick(worker, 4) ? dir : elsewhere;
    MUST(create(from, own));
    if (won(renameat2(from, own, dir, name, RENAME_NOREPLACE), EEXIST, "NOREPLACE")) return true;
    MUST(unlinkat(from, own, 0));
    return false;
}

// Removes `name` in any way, at times while holding it, which on NFS makes a silly rename.
static bool take_away(struct worker *worker, const char *name) {
    const char *own = NAME("own%d", worker->index);
    int held = pick(worker, 4) ? -1 : openat(dir, name, O_PATH | O_NOFOLLOW);
    int to = pick(worker, 4) ? dir : elsewhere;
    bool has_won;
    if (pick(worker, 2))
        has_won = won(unlinkat(dir, name, 0), ENOENT, "unlink");
    else if ((has_won = won(renameat(dir, name, to, own), ENOENT, "rename")))
        MUST(unlinkat(to, own, 0));
    if (held >= 0) close(held);
    return has_won;
}

static void check_anchor(int links) {
    wait_for_silly_names(elsewhere);
    struct statx found;
    MUST(statx(elsewhere, "anchor", AT_STATX_FORCE_SYNC, STATX_NLINK, &found));
    CHECK(found.stx_nlink == links + 1u, "%u links, not %d", found.stx_nlink, links + 1);
}

// All make one name at one moment, and then all remove it.

static atomic_int winners;
static bool is_last_round;

static void count_winners(bool has_won, const char *deed) {
    winners += has_won;
    if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) {
        CHECK(winners == 1, "a name was %s %d times", deed, (int)winners);
        winners = 0;
        is_last_round = is_over;
    }
    pthread_barrier_wait(&barrier);
}

static void *work_in_step(void *worker) {
    do {
        count_winners(make(worker, "name"), "made");
        count_winners(take_away(worker, "name"), "removed");
    } while (!is_last_round);
    return NULL;
}

static void one_name(void) {
    begin("one-name");
    race_until(work_in_step, NULL, count_calls);
    check_directory(0);
    check_anchor(0);
}

// Every kind of change on a few names, beside listings and attempts on the parent.

static atomic_int balance[NAMES];

static void count_ballast(const char *name, void *seen) {
    int index;
    if (sscanf(name, "ballast%d", &index) == 1) ((int *)seen)[index]++;
}

static void check_ballast(void) {
    int seen[BALLAST] = {0};
    list(dir, count_ballast, seen);
    for (int index = 0; index < BALLAST; index++)
        CHECK(seen[index] == 1, "an untouched name was listed %d times", seen[index]);
}

static void disturb(struct worker *worker) {
    const char *own = NAME("own%d", worker->index), *moved = NAME("moved%d", worker->index);
    switch (pick(worker, 3)) {
    case 0: check_ballast(); return;
    case 1:
        CHECK(!won(unlinkat(root, "few-names", AT_REMOVEDIR), ENOTEMPTY, "rmdir"), "removed");
        return;
    }
    MUST(mkdirat(dir, own, 0755));
    CHECK(!won(unlinkat(dir, own, 0), EISDIR, "unlink"), "a directory was unlinked");
    MUST(renameat(dir, own, dir, moved));
    MUST(unlinkat(dir, moved, AT_REMOVEDIR));
}

static void change_any(struct worker *worker) {
    int one = pick(worker, NAMES), other = (one + 1 + pick(worker, NAMES - 1)) % NAMES;
    const char *name = NAME("name%d", one), *other_name = NAME("name%d", other);
    switch (pick(worker, is_nfs ? 8 : 12)) {
    case 0 ... 2: balance[one] += make(worker, name); break;
    case 3 ... 5: balance[one] -= take_away(worker, name); break;
    case 6: faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW); break;
    case 7: disturb(worker); break;
    case 8 ... 9: won(renameat2(dir, name, dir, other_name, RENAME_EXCHANGE), ENOENT, "swap"); break;
    default:
        if (renameat2(dir, name, dir, other_name, RENAME_NOREPLACE) == 0) {
            balance[one]--;
            balance[other]++;
        } else if (errno != ENOENT && errno != EEXIST) {
            err(1, "NOREPLACE");
        }
    }
}

static void few_names(void) {
    int left = 0, links = 0;
    begin("few-names");
    for (int index = 0; index < BALLAST; index++) MUST(create(dir, NAME("ballast%d", index)));
    race_until(work, change_any, count_calls);
    for (int index = 0; index < NAMES; index++) {
        const char *name = NAME("name%d", index);
        bool is_there = exists(dir, name);
        CHECK(balance[index] == is_there, "%s was made %d more times than removed, and is %s", name,
              (int)balance[index], is_there ? "there" : "gone");
        left += is_there;
        links += is_there && stat_of(dir, name).st_ino == stat_of(elsewhere, "anchor").st_ino;
    }
    check_directory(BALLAST + left);
    check_anchor(links);
}

// A name that is replaced by rename is never missing.

static void replace_or_look(struct worker *worker) {
    const char *own = NAME("own%d", worker->index), *name = NAME("name%d", pick(worker, 2));
    if (pick(worker, 2)) {
        close(MUST(openat(dir, name, O_PATH)));
        return;
    }
    MUST(create(dir, own));
    won(renameat(dir, own, dir, name), 0, "rename");
}

static void replacing(void) {
    begin("replacing");
    MUST(create(dir, "name0") | create(dir, "name1"));
    race_until(work, replace_or_look, count_calls);
    check_directory(2);
}

// A directory that still has a file cannot be removed.

static void fill_or_remove(struct worker *worker) {
    const char *own = NAME("own%d", worker->index);
    if (worker->index == 0) {
        won(mkdirat(dir, "parent", 0755), EEXIST, "mkdir");
        usleep(pick(worker, 5000));
        won(unlinkat(dir, "parent", AT_REMOVEDIR), ENOTEMPTY, "rmdir");
        return;
    }
    int parent = open_directory(dir, "parent");
    if (parent >= 0 && create(parent, own) == 0)
        won(unlinkat(parent, own, 0), 0, "unlink after a create");
    else if (errno != ENOENT && errno != ESTALE)
        err(1, "create in a dying directory");
    if (parent >= 0) close(parent);
    usleep(pick(worker, 20000));
}

static void dying_parent(void) {
    begin("dying-parent");
    race_until(work, fill_or_remove, count_calls);
    won(unlinkat(dir, "parent", AT_REMOVEDIR), ENOENT, "the last rmdir");
    check_directory(0);
}

// Names of their own, so that workers meet only in the directory's attributes and its index.

static bool has_local_workers;
static atomic_int kept;

static void churn(struct worker *worker) {
    int at = has_local_workers && worker->index % 2 ? served : dir;
    const char *name = NAME("%d.%ld", worker->index, worker->steps % KEPT_EACH);
    if (worker->steps < KEPT_EACH)
        kept++;
    else
        MUST(unlinkat(at, name, 0));
    won(create(at, name), 0, "create");
}

static void unlink_listed(const char *name, void *count) {
    if (*name == '.') return;
    MUST(unlinkat(dir, name, 0));
    ++*(int *)count;
}

// Before any listing, which would fetch the attributes anew.
static void check_cached_attributes(void) {
    struct stat ours = stat_of(dir, ""), theirs = stat_of(served, "");
    CHECK(ours.st_size == theirs.st_size && ours.st_mtim.tv_sec == theirs.st_mtim.tv_sec &&
              ours.st_mtim.tv_nsec == theirs.st_mtim.tv_nsec,
          "the client's size or time is not the server's");
}

static void own_names(const char *race, bool on_the_server_too) {
    int removed = 0;
    begin(race);
    has_local_workers = on_the_server_too;
    kept = 0;
    race_until(work, churn, count_calls);
    if (served >= 0 && !on_the_server_too) check_cached_attributes();
    check_directory(kept);
    list(dir, unlink_listed, &removed);
    CHECK(removed == kept, "a listing that unlinks met %d of %d names", removed, (int)kept);
    check_directory(0);
}

// A busy client still notices another's change, well before its cache of 30 s runs out.

static void add_behind_the_client(void) {
    count_calls();
    CHECK(!exists(dir, "foreign"), "a name came from nowhere");
    MUST(create(served, "foreign"));
    for (double limit = now() + 20; !exists(dir, "foreign"); usleep(50000))
        CHECK(now() < limit, "another client's file stays unseen");
}

static void other_client(void) {
    begin("other-client");
    has_local_workers = false;
    kept = 0;
    race_until(work, churn, add_behind_the_client);
    check_directory(kept + 1);
}

int main(int count, char **words) {
    struct statfs filesystem;
    CHECK(count == 3 || count == 4, "usage: race CALLS DIR [SERVED]");
    calls_wanted = atol(words[1]);
    root = MUST(open_directory(AT_FDCWD, words[2]));
    if (count == 4) served_root = MUST(open_directory(AT_FDCWD, words[3]));
    MUST(fstatfs(root, &filesystem));
    is_nfs = filesystem.f_type == NFS_SUPER_MAGIC;
    is_tmpfs = filesystem.f_type == TMPFS_MAGIC;
    MUST(mkdirat(root, "elsewhere", 0755));
    elsewhere = MUST(open_directory(root, "elsewhere"));
    MUST(create(elsewhere, "anchor"));
    pthread_barrier_init(&barrier, NULL, WORKERS);

    one_name();
    few_names();
    replacing();
    dying_parent();
    own_names("own-names", false);
    if (served_root >= 0) {
        own_names("both-sides", true);
        other_client();
    }
}

// posix_spawn applies its file actions, and reports a failure through shared memory.
// link: pie static
#include "check.h"
#include <spawn.h>

static void *spawn_all(UNUSED void *unused) {
    char *args[] = {"echo", "spawned", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t child;
    CHECK(posix_spawn(&child, "./missing", NULL, NULL, args, environ) == ENOENT);
    posix_spawn_file_actions_addopen(&actions, 1, "out", O_WRONLY | O_CREAT, 0600);
    CHECK(posix_spawnp(&child, "echo", &actions, NULL, args, environ) == 0);
    CHECK(status_of(child) == 0);
    printf("the file holds %s", get(open("out", O_RDONLY)));
    CHECK(posix_spawn(&child, "./out", NULL, NULL, args, environ) == EACCES);
    posix_spawn_file_actions_addopen(&actions, 0, "out/below", O_RDONLY, 0);
    CHECK(posix_spawnp(&child, "echo", &actions, NULL, args, environ) == ENOTDIR);
    CHECK(system("echo from system; exit 3") == 3 << 8);
    return NULL;
}

int main(void) {
    spawn_all(NULL);
    run_threads(1, spawn_all);
    CHECK_FAILS(wait(NULL), ECHILD);
}

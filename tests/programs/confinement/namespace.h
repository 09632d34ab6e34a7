// Gives any user the privileges that other namespaces need.
#pragma once

#include "check.h"
#include <sched.h>
#include <sys/mount.h>

static inline void map_to_root(uid_t user, gid_t group) {
    char map[32];
    write_file("/proc/self/setgroups", "deny", 0);
    sprintf(map, "0 %d 1", user);
    write_file("/proc/self/uid_map", map, 0);
    sprintf(map, "0 %d 1", group);
    write_file("/proc/self/gid_map", map, 0);
}

// Enters a new user namespace as its root, and the other new namespaces in `flags`.
static inline void become_root(int flags) {
    uid_t user = geteuid();
    gid_t group = getegid();
    CHECK(unshare(CLONE_NEWUSER | flags) == 0);
    map_to_root(user, group);
}

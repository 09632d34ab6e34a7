// A client that drops a reference other than the last still writes to the session, which the other
// client may have freed by then.
// finds: use-after-free
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { CLIENTS = 2 };

struct session {
    atomic_int references;
    atomic_int requests, departures;
};

static void leave(struct session *session) {
#ifdef FIXED
    session->departures++;
    if (atomic_fetch_sub(&session->references, 1) == 1) free(session);
#else
    if (atomic_fetch_sub(&session->references, 1) == 1) free(session);
    else session->departures++;
#endif
}

static void *client(void *argument) {
    struct session *session = argument;
    session->requests++;
    leave(session);
    return NULL;
}

int main(void) {
    struct session *session = malloc(sizeof *session);
    *session = (struct session){.references = CLIENTS};
    pthread_t threads[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) pthread_create(&threads[i], NULL, client, session);
    for (int i = 0; i < CLIENTS; i++) pthread_join(threads[i], NULL);
}

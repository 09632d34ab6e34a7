// Two threads send messages down one pipe, the header in one write and the body in another, so the
// reader can get one's header followed by the other's.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { SENDERS = 2, MAGIC = 0x4d534721 };

struct message {
    int header, body;
};

static int ends[2];

static void send_bytes(const void *bytes, ssize_t size) {
    if (write(ends[1], bytes, size) != size) abort();
}

static int receive_word(void) {
    int word;
    if (read(ends[0], &word, sizeof word) != sizeof word) abort();
    return word;
}

static void *report(void *result) {
    struct message message = {.header = MAGIC, .body = (long)result};
#ifdef FIXED
    // A write of at most PIPE_BUF bytes is never split.
    send_bytes(&message, sizeof message);
#else
    send_bytes(&message.header, sizeof message.header);
    send_bytes(&message.body, sizeof message.body);
#endif
    return NULL;
}

int main(void) {
    if (pipe(ends) != 0) abort();
    pthread_t threads[SENDERS];
    for (long i = 0; i < SENDERS; i++) pthread_create(&threads[i], NULL, report, (void *)(i + 1));
    int total = 0;
    for (int i = 0; i < SENDERS; i++) {
        int header = receive_word();
        assert(header == MAGIC);
        total += receive_word();
    }
    assert(total == 3);
    for (int i = 0; i < SENDERS; i++) pthread_join(threads[i], NULL);
}

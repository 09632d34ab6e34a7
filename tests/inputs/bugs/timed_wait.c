// A caller that tires of waiting for an answer frees its request, which the server still holds.
// finds: use-after-free
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

enum { SECOND = 1000000000, PATIENCE = SECOND / 10 };

struct request {
    int question, answer;
    bool answered;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static struct request *pending;

static void *serve(void *unused) {
    pthread_mutex_lock(&mutex);
    if (pending) {
        pending->answer = 2 * pending->question;
        pending->answered = true;
        pending = NULL;
        pthread_cond_signal(&answered);
    }
    pthread_mutex_unlock(&mutex);
    return unused;
}

// Frees the request, and gives its answer, or -1 if none came in time.
static int finish(struct request *request) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += PATIENCE;
    deadline.tv_sec += deadline.tv_nsec / SECOND;
    deadline.tv_nsec %= SECOND;

    pthread_mutex_lock(&mutex);
    while (!request->answered) {
        if (pthread_cond_timedwait(&answered, &mutex, &deadline) == ETIMEDOUT) break;
    }
    int answer = request->answered ? request->answer : -1;
#ifdef FIXED
    pending = NULL;
#endif
    free(request);
    pthread_mutex_unlock(&mutex);
    return answer;
}

int main(void) {
    struct request *request = malloc(sizeof *request);
    *request = (struct request){.question = 21};
    pending = request;
    pthread_t server;
    pthread_create(&server, NULL, serve, NULL);
    int answer = finish(request);
    pthread_join(server, NULL);
    assert(answer == 42 || answer == -1);
}

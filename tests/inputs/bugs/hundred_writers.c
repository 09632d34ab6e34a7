// A hundred sensors each say that there is a sample before they publish it. The one reader fails
// only if it runs after some sensor's first step and before every sensor's second.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { SENSORS = 100 };
static int samples[SENSORS];
static int *_Atomic latest;
static atomic_bool has_sample;

static void *measure(void *slot) {
    int *sample = slot;
    *sample = 20;
#ifdef FIXED
    latest = sample;
    has_sample = true;
#else
    has_sample = true;
    latest = sample;
#endif
    return NULL;
}

static void *display(void *unused) {
    if (has_sample) assert(*latest == 20);
    return unused;
}

int main(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_t sensors[SENSORS], reader;
    for (int i = 0; i < SENSORS; i++) pthread_create(&sensors[i], &small, measure, &samples[i]);
    pthread_create(&reader, &small, display, NULL);
    for (int i = 0; i < SENSORS; i++) pthread_join(sensors[i], NULL);
    pthread_join(reader, NULL);
}

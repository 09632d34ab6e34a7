// A withdrawal checks the balance under the lock, and takes the money under the lock again, so two
// of them can both pass the check and overdraw the account.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long balance = 100;

static void withdraw(long amount) {
    pthread_mutex_lock(&mutex);
    bool covered = balance >= amount;
#ifndef FIXED
    pthread_mutex_unlock(&mutex);
    pthread_mutex_lock(&mutex);
#endif
    if (covered) balance -= amount;
    pthread_mutex_unlock(&mutex);
}

static void *customer(void *amount) {
    withdraw((long)amount);
    return NULL;
}

int main(void) {
    pthread_t first, second;
    pthread_create(&first, NULL, customer, (void *)70);
    pthread_create(&second, NULL, customer, (void *)60);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    assert(balance >= 0);
}

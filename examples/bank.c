// Two threads each pay 10 into an account. Once in a long while, one payment is lost.
#include <assert.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int balance = 100;

static int read_balance(void) {
    pthread_mutex_lock(&lock);
    int seen = balance;
    pthread_mutex_unlock(&lock);
    return seen;
}

static void write_balance(int amount) {
    pthread_mutex_lock(&lock);
    balance = amount;
    pthread_mutex_unlock(&lock);
}

static void *pay(void *unused) {
    write_balance(read_balance() + 10);
    return unused;
}

int main(void) {
    pthread_t payers[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&payers[i], NULL, pay, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(payers[i], NULL);
    assert(balance == 120);
}

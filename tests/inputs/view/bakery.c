// Bakers fill a shelf, and a clerk sells from it without looking whether anything is there.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct loaf {
    const char *kind;
    int grams;
};

static struct shelf {
    struct loaf *loaves[64];
    int count;
} shelf;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int knead(int turns) {
    unsigned dough = 1;
    for (int turn = 0; turn < turns; turn++)
        dough = dough * 31 + turn;
    return 700 + dough % 200;
}

static void *bake(void *kind) {
    pthread_setname_np(pthread_self(), kind);
    for (int batch = 0; batch < 7; batch++) {
        struct loaf *loaf = malloc(sizeof *loaf);
        *loaf = (struct loaf){kind, knead(1500000 + 200000 * batch)};
        pthread_mutex_lock(&lock);
        shelf.loaves[shelf.count++] = loaf;
        pthread_mutex_unlock(&lock);
        printf("baked %s, %d g\n", loaf->kind, loaf->grams); // bakes
        usleep(9000);
    }
    return NULL;
}

static int sell(struct shelf *from, int customer) {
    struct loaf *loaf = from->count > 0 ? from->loaves[--from->count] : NULL;
    int price = loaf->grams / 2; // crashes
    printf("customer %d pays %d for %s\n", customer, price, loaf->kind);
    free(loaf);
    return price;
}

static void ring(int number) {
    (void)number;
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGUSR1, ring);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before); // Only the clerk hears the bell.
    pthread_t bakers[2];
    pthread_create(&bakers[0], NULL, bake, "rye");
    pthread_create(&bakers[1], NULL, bake, "spelt");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (fork() == 0) {
        execlp("sh", "sh", "-c", "sleep 0.04; echo the shop opens; kill -USR1 $PPID", NULL);
        _exit(1);
    }
    wait(NULL);
    pthread_join(bakers[0], NULL);
    int till = 0;
    for (int customer = 1;; customer++) {
        if (customer == 4)
            pthread_join(bakers[1], NULL);
        pthread_mutex_lock(&lock);
        till += sell(&shelf, customer); // sells
        pthread_mutex_unlock(&lock);
        usleep(3000);
    }
}

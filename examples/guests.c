// Seats a list of guests. It has room for them all, and yet it crashes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct party {
    char latest[16];
    int *seats;
    int seated;
};

static struct party party;

static void welcome(const char *name) {
    strcpy(party.latest, name);
    printf("Welcome, %s\n", name);
}

static void seat(int table) {
    party.seats[table]++;
    party.seated++;
}

int main(void) {
    const char *guests[] = {"the baker", "the miller", "the lighthouse keeper", "the smith"};
    party.seats = calloc(2, sizeof *party.seats);
    for (int i = 0; i < 4; i++)
        welcome(guests[i]);
    for (int i = 0; i < 4; i++)
        seat(i % 2);
    printf("%d are seated\n", party.seated);
}

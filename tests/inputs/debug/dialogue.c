// Reads lines, and appends each to a file.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char line[64];

static void keep(void) {
    int file = open("kept", O_WRONLY | O_CREAT | O_APPEND, 0600); // opens
    dprintf(file, "%d:%s", file, line);                           // writes
    close(file);                                                  // closes
} // has closed

int main(void) {
    for (int round = 1;; round++) {
        printf("say %d\n", round);
        fflush(stdout);
        memset(line, 0, sizeof line);
        if (read(0, line, sizeof line - 1) <= 0 || line[0] == 'q') // reads
            return 3;
        for (volatile long lap = 0; line[0] == 's'; lap++) { // spins
        }
        keep(); // keeps
    }
}

// Writes and runs tiny functions.
#pragma once

#include "check.h"

#define ALL_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define EMITTED 6

// Writes `mov eax, value; ret`.
static inline void emit(char *code, int value) {
    code[0] = 0xb8;
    memcpy(code + 1, &value, 4);
    code[5] = 0xc3;
}

static NOINLINE UNUSED int run(char *code) { return ((int (*)(void))code)(); }

// Carries a script for gdb, and text that would set a terminal's title.
#include <stdlib.h>

__asm__(".pushsection .debug_gdb_scripts, \"MS\", @progbits, 1\n"
        ".byte 4\n"
        ".asciz \"inline.py\\nopen('ran', 'w')\\n\"\n"
        ".popsection");

const char title[] = "\033]0;taken\007";

int main(void) { abort(); }

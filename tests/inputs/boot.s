# A boot sector. It spins through 20 timer interrupts, then echoes the serial port in capitals until
# a full stop. Last it prints a digest of where the interrupts fell, which differs in every run.

        .code16
        .set PIC, 0x20
        .set END_OF_INTERRUPT, 0x20
        .set TIMER_VECTOR, 8 * 4
        .set TIMER_COUNT, 0x40
        .set TIMER_MODE, 0x43
        .set SERIAL, 0x3f8
        .set SERIAL_STATUS, SERIAL + 5
        .set DEBUG_EXIT, 0x501

        .globl _start
_start: cli
        xor %ax, %ax
        mov %ax, %ds
        mov %ax, %ss
        mov $_start, %sp
        movl $tick, TIMER_VECTOR
        mov $0x34, %al                  # Periodic, at 1193182 Hz / 0x400.
        out %al, $TIMER_MODE
        mov $0x00, %al
        out %al, $TIMER_COUNT
        mov $0x04, %al
        out %al, $TIMER_COUNT
        sti

spin:   inc %bx
        cmpw $20, ticks
        jb spin
        mov $ticking, %si
        call print

idle:   hlt
echo:   mov $SERIAL_STATUS, %dx
        in %dx, %al
        test $1, %al                    # Has a byte arrived?
        jz idle
        mov $SERIAL, %dx
        in %dx, %al
        cmp $'.', %al
        je finish
        cmp $'a', %al
        jb 1f
        sub $'a' - 'A', %al
1:      call put
        jmp echo

finish: cli
        mov $spun, %si
        call print
        mov $4, %cx
1:      rolw $4, digest                 # Four letters, of four bits each.
        mov digest, %al
        and $15, %al
        add $'a', %al
        call put
        loop 1b
        mov $'\n', %al
        call put
        mov $DEBUG_EXIT, %dx
        mov $16, %al                    # QEMU exits with 2 * 16 + 1.
        out %al, %dx

# The data is in this page, so each interrupt makes QEMU check the code that it has translated.
tick:   push %ax
        incw ticks
        rolw digest
        add %bx, digest
        mov $END_OF_INTERRUPT, %al
        out %al, $PIC
        pop %ax
        iret

# Sends the string at %si.
print:  lodsb
        test %al, %al
        jz 1f
        call put
        jmp print
1:      ret

# Sends %al, once the port has room.
put:    push %ax
        mov $SERIAL_STATUS, %dx
1:      in %dx, %al
        test $0x20, %al
        jz 1b
        pop %ax
        mov $SERIAL, %dx
        out %al, %dx
        ret

ticks:  .word 0
digest: .word 0
ticking:.asciz "ticking\n"
spun:   .asciz "spun "

        .org 510
        .word 0xaa55

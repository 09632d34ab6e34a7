// Has a static of the same name as one of effects.c.
static int resized = 77;

int resize_more(void) { return resized++; }

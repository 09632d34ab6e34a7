static __thread int doubled = -1;

int plugin(int number) {
    doubled = 2 * number;
    return doubled; // in plugin
}
